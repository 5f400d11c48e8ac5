"""Loopback stand-ins for a plain endpoint, and for a LangGraph server as `langgraph dev` was seen to answer."""

import json
import uuid

from aiohttp import web

from tests.scripted_server import Call, Response, ScriptedServer


class Endpoint(ScriptedServer):
    """`script` returns a JSON value, or any aiohttp response."""

    async def _handle(self, request):
        call = Call(await request.json(), dict(request.headers), request.path_qs, len(self.calls))
        self.calls.append(call)
        reply = self.script(call)
        if isinstance(reply, Response):
            return web.json_response(reply.body, status=reply.status, headers=reply.headers)
        return reply if isinstance(reply, web.Response) else web.json_response(reply)


class GraphServer(ScriptedServer):
    """Serves real graphs, each compiled with a checkpointer."""

    def __init__(self, **graphs):
        self.graphs, self.headers, self.runs, self.threads = graphs, [], {}, {}
        super().__init__()

    async def _handle(self, request):
        self.headers.append(dict(request.headers))
        body = await request.json() if request.can_read_body else None
        match request.path.strip("/").split("/"):
            case ["assistants", "search"]:
                reply = [{"assistant_id": f"id-{name}", "graph_id": name, "name": name} for name in self.graphs]
            case ["assistants", assistant, "graph"]:
                reply = self._graph(assistant).get_graph().to_json()
            case ["assistants", assistant, "schemas"]:
                graph = self._graph(assistant)
                reply = {"input_schema": graph.get_input_jsonschema(), "context_schema": graph.get_context_jsonschema()}
            case ["threads"]:
                reply = {"values": self.threads.setdefault(str(uuid.UUID(body["thread_id"])), None)}
            case ["threads", thread, "runs", "stream"]:
                return await self._stream(request, thread, body)
            case ["threads", _, "runs", run]:
                reply = {"status": self.runs[run]}
            case ["threads", _, "runs", run, "cancel"]:
                reply = self.runs[run] = "interrupted"
            case _:
                return web.Response(status=404)
        return web.json_response(text=_json(reply))

    def _graph(self, assistant):
        return self.graphs[assistant.removeprefix("id-")]

    async def _stream(self, request, thread, body):
        response, run = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), str(uuid.uuid4())
        await response.prepare(request)

        async def send(event, data):
            await response.write(f"event: {event}\ndata: {_json(data)}\n\n".encode())

        self.runs[run] = "running"
        await send("metadata", {"run_id": run, "attempt": 1})
        graph, settings = self._graph(body["assistant_id"]), body["config"]["configurable"]
        config = body["config"] | {"configurable": settings | {"thread_id": thread}}
        try:
            async for event in graph.astream_events(body["input"], config, stream_mode="values", context=settings):
                if event["event"] == "on_chain_stream" and not event["parent_ids"]:
                    self.threads[thread] = event["data"]["chunk"]
                    await send("values", self.threads[thread])
                else:
                    await send("events", event)
            self.runs[run] = "success"
        except Exception as error:
            self.runs[run] = "error"
            await send("error", {"error": type(error).__name__, "message": str(error)})
        return response


def _json(value):
    return json.dumps(value, default=lambda item: item.model_dump() if hasattr(item, "model_dump") else str(item))
