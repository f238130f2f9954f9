import json

import jsonschema
import pytest


def test_the_schema_accepts_real_records_and_refuses_wrong_ones(verbatim):
    validator = jsonschema.Draft202012Validator(json.loads(verbatim("schema")))
    for arguments in [
        ("local", "--spool-dir=.", "--sha256", "sh", "-c", b"head -c 2M /dev/zero # \xff"),
        ("run", "--stderr-head=1", "--stderr-tail=1", "scripted", "err long; signal X; close"),
        ("run", "--timeout=0.3", "silent", "true"),
        ("run", "-J", "openssh", "closed", "true"),
    ]:
        record = json.loads(verbatim(arguments[0], "--json", *arguments[1:]))
        validator.validate(record)
    validator.validate({key: record[key] for key in ("stdout", "stderr", "termination")})
    for wrong in [{"version": 2}, {"termination": {"kind": "exit", "exit_status": -1}}]:
        with pytest.raises(jsonschema.ValidationError):
            validator.validate(record | wrong)
