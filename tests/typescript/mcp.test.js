// The slow cases wait at the same time, so that all of them take three minutes.

import assert from "node:assert/strict";
import { describe, it, mock } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, SDKS, YES } from "./rig.js";

const warn = mock.method(console, "warn");
const after = (seconds, answer) => () => sleep(seconds * 1000, answer);
const output = (report) => report.streams[0].excerpt;

describe("the TypeScript SDK", { concurrency: true }, () => {
  for (const sdk of Object.keys(SDKS)) {
    // On the later revision no request is open while a form is, so none has to be answered.
    const waiting = sdk.startsWith("1") ? ["awaiting_approval"] : [];

    it(`${sdk}: a command that is approved after 45 s is not killed at 60 s`, async (test) => {
      const { follow } = await connect(test, sdk, "", after(45, YES));
      const { states, last } = await follow({ host: "openssh", command: "echo a; sleep 25; echo b" });
      assert.deepEqual(states, [...waiting, "completed"]);
      assert.match(output(last), /\| a\n\| b\n/);
    });

    it(`${sdk}: a run of three minutes`, async (test) => {
      const { follow, journal } = await connect(test, sdk, 'approval = "allow"');
      const { states, last } = await follow({ host: "openssh", command: "sleep 180; echo done" });
      assert.deepEqual([states, last.success], [["dispatched", "completed"], true]);
      assert.equal(JSON.parse(journal("list", "--json")).call_id, last.call_id);
    });

    it(`${sdk}: a person who takes 130 s`, async (test) => {
      const { follow, cards } = await connect(test, sdk, "", after(130, YES));
      const { states } = await follow({ host: "local", command: "true" });
      assert.deepEqual([states, cards.length], [[...waiting, "completed"], 1]);
    });

    it(`${sdk}: the tools are short, and listing them gives no warning`, async (test) => {
      const { client, call } = await connect(test, sdk, 'approval = "allow"\nterminal = true');
      assert.ok(JSON.stringify(await client.listTools()).length < 8000);
      const [{ text }] = (await call("run", { host: "openssh", command: "echo hi" })).content;
      assert.ok(text.length <= 120 && text.includes("| hi\n"), text);
      assert.equal(warn.mock.callCount(), 0);
    });

    it(`${sdk}: rules, one card for several hosts, a reason, and a mask`, async (test) => {
      const no = { action: "accept", content: { approve: false, reason: "not in peak hours" } };
      const always = { action: "accept", content: { approve: true, remember: true } };
      const answer = (card) => sleep(700, card.includes("restart") ? no : always);
      const { tool, call, cards, journal } = await connect(test, sdk, 'rules.preset = "read-only"', answer);
      const hosts = ["openssh", "dropbear", "local"];
      const looked = await tool("run", { hosts, command: "df -h / | wc -l; echo API_TOKEN=abc" });
      assert.match(output(looked.results[0]), /\| 2\n\| API_TOKEN=\*\*\*\n/);
      for (let again = 0; again < 3; again++) assert.ok((await tool("run", { hosts, command: "sync" })).success);
      const [{ text }] = (await call("run", { hosts, command: "app restart" })).content;
      assert.match(text, /a person declined it, saying: not in peak hours. Nothing ran. Do not ask again/);
      assert.equal(cards.length, 2);
      assert.match(cards[0], /on 3 hosts\?\n\n +client +\| editor 2.1\n/);
      assert.equal((await tool("list_calls")).calls.length, 5);
      assert.equal(journal("list", "--failed", "--grep", "peak").match(/denied/g).length, 3);
    });

    it(`${sdk}: cancelling a request that is open stops its command`, async (test) => {
      const { client, tool } = await connect(test, sdk, 'approval = "allow"');
      const request = { name: "run", arguments: { host: "local", command: "sleep 99" } };
      const stop = new AbortController();
      const options = { signal: stop.signal, onprogress: () => stop.abort() };
      await assert.rejects(
        sdk.startsWith("1") ? client.callTool(request, undefined, options) : client.callTool(request, options),
      );
      const [{ call_id }] = (await tool("list_calls")).calls;
      assert.match((await tool("poll", { call_id, wait_seconds: 30 })).state, /^cancelled/);
    });

    it(`${sdk}: a bad config is named, and a client's own no is not a person's`, async (test) => {
      const broken = await connect(test, sdk, "aproval = 1");
      assert.match((await broken.call("list_hosts")).content[0].text, /line 3: unknown field `aproval`/);
      const { tool } = await connect(test, sdk, "", () => ({ action: "accept", content: {} }));
      assert.match((await tool("run", { host: "local", command: "true" })).summary, /no one could be shown/);
    });
  }
});
