// Has Vercel's AI SDK call the mock and send it its spans: `node write.mjs URL`.
import { createOpenAI } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import * as ai from "ai";

const url = process.argv[2];
const exporter = new OTLPTraceExporter({ url: `${url}/v1/traces`, concurrencyLimit: 100 });
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
// From version 7 on, spans come from a package of their own.
if (ai.registerTelemetry) ai.registerTelemetry(new (await import("@ai-sdk/otel")).OpenTelemetry());

const openai = createOpenAI({ baseURL: `${url}/v1`, apiKey: "none" });
const options = { experimental_telemetry: { isEnabled: true, metadata: { userId: "u1" } }, maxRetries: 1 };
const chat = { model: openai.chat("gpt-4o"), ...options };

await ai.generateText({ ...chat, prompt: "case-plain" });
await ai.generateText({ ...chat, prompt: "case-retried fails=1" });
await ai.generateText({ ...chat, prompt: "case-lost fails=9" }).catch(() => {});
await ai.streamText({ ...chat, prompt: "case-stream" }).consumeStream();
await ai.generateText({ ...chat, model: openai.responses("gpt-4o"), prompt: "case-responses" });
await ai.embed({ ...options, model: openai.embedding("text-embedding-3-small"), value: "case-embedding" });
await provider.shutdown();
