// node run.js URL API,API... QUESTION...
// Asks each question on each API, and prints what came of it. settings.js is the block in docs/coding-agents.md.
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { models } from "./settings.js";

globalThis.AI_SDK_LOG_WARNINGS = false;

async function run(model, prompt) {
  const outcome = { ran: [], answer: null, error: null, showed_call: false };
  const save = tool({
    inputSchema: z.object({ text: z.string().default("") }),
    execute: async ({ text }) => `Saved ${outcome.ran.push(text)}.`,
  });
  const result = streamText({ model, prompt, tools: { save }, stopWhen: stepCountIs(4), onError() {} });
  for await (const part of result.fullStream) {
    if (part.type === "tool-input-start") outcome.showed_call = true;
    if (part.type === "error") outcome.error ??= part.error.message ?? JSON.stringify(part.error);
  }
  if (!outcome.error) outcome.answer = await result.text;
  return outcome;
}

const [apis, ...questions] = process.argv.slice(3);
const runs = apis.split(",").flatMap((api) =>
  questions.map(async (question) => [api, question, await run(models[api], question)]),
);
console.log(JSON.stringify(await Promise.all(runs)));
