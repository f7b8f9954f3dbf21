"""OpenTelemetry's own SDK and decoder, around the official Python client. It prints JSON.

Usage: traced.py call URL TOOL ARGUMENTS   the client's span of that call
       traced.py decode FILE...            the spans in these OTLP requests, which are protobuf
"""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


async def call(url: str, tool: str, arguments: str) -> dict[str, str]:
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    async with Client(url) as client:
        await client.call_tool(tool, json.loads(arguments))
    [span] = [span for span in exporter.get_finished_spans() if "tools/call" in span.name]
    return {"trace": f"{span.context.trace_id:032x}", "id": f"{span.context.span_id:016x}"}


def decode(files: list[str]) -> dict[str, dict[str, str]]:
    request = ExportTraceServiceRequest()
    for file in files:
        request.MergeFromString(Path(file).read_bytes())
    return {
        span.name: {
            "trace": span.trace_id.hex(),
            "id": span.span_id.hex(),
            "parent": span.parent_span_id.hex(),
        }
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }


if __name__ == "__main__":
    command, *rest = sys.argv[1:]
    print(json.dumps(asyncio.run(call(*rest)) if command == "call" else decode(rest)))
