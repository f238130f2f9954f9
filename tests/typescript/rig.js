// `verbatim mcp` in a home of its own, behind an official client with its default timeouts.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as FirstTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const { VERBATIM, VERBATIM_LAB, PATH } = process.env;
const NAME = { name: "editor", version: "2.1" };
const capabilities = { elicitation: { form: {} } };

export const YES = { action: "accept", content: { approve: true } };

/** Each gives a client, its kind of transport, and the name of the request for a form. */
export const SDKS = {
  "1, with initialize": () => [new FirstClient(NAME, { capabilities }), FirstTransport, ElicitRequestSchema],
  "2, on revision 2026-07-28": () => [
    new Client(NAME, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    StdioClientTransport,
    "elicitation/create",
  ],
};

/** `answer` is given each card's text. */
export async function connect(test, sdk, settings, answer) {
  const home = mkdtempSync(join(tmpdir(), "verbatim-"));
  const [env, config, key] = [{ HOME: home, PATH }, join(home, "mcp.toml"), join(home, "key")];
  const journal = (...words) => execFileSync(VERBATIM, ["journal", ...words, "--key", key], { env, encoding: "utf8" });
  journal("init");
  const hosts = `hosts = ["local", "openssh", "dropbear"]\nssh_config = "${VERBATIM_LAB}/config"`;
  writeFileSync(config, `${hosts}\n${settings}`);

  const [client, Transport, elicitation] = SDKS[sdk]();
  const cards = [];
  client.setRequestHandler(elicitation, ({ params }) => {
    cards.push(params.message);
    return answer(params.message);
  });
  await client.connect(new Transport({ command: VERBATIM, args: ["mcp", "--config", config], env, stderr: "ignore" }));
  test.after(async () => {
    await client.close();
    rmSync(home, { recursive: true });
  });

  const call = (name, given = {}) => client.callTool({ name, arguments: given });
  const tool = async (name, given) => (await call(name, given)).structuredContent;
  /** The states that an agent is told, as it follows a call to its end. */
  async function follow(given) {
    const reports = [await tool("run", given)];
    while (reports.at(-1).success === null) {
      reports.push(await tool("poll", { call_id: reports[0].call_id, wait_seconds: 60 }));
    }
    return { states: [...new Set(reports.map((report) => report.state))], last: reports.at(-1) };
  }
  return { client, call, tool, follow, cards, journal };
}
