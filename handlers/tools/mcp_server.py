"""The agent tools as a Model Context Protocol server."""

from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from handrail.fsm.errors import HandrailError, brief, nearest
from handrail.handlers.controller import Controller
from handrail.handlers.tools.agent_tools import INSTRUCTIONS, TOOLS, Agent, Report, Tool
from handrail.log import logger
from handrail.service.logs import trace_of


def _described(name: str, tool: Tool) -> types.Tool:
    reports = issubclass(tool.takes, Report)
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.takes.model_json_schema(),
        output_schema=tool.gives.model_json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(
            read_only_hint=not reports,
            destructive_hint=False,
            idempotent_hint=not reports,
            open_world_hint=False,
        ),
    )


def _failed(cause: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=cause)], is_error=True)


def _server(agent: Agent) -> Server[Any]:
    """The SDK's low-level server: the other drops a mistyped argument without a word."""

    async def list_tools(
        _context: ServerRequestContext[Any], _page: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(*each) for each in TOOLS.items()])

    async def call_tool(
        _context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := TOOLS.get(call.name)) is None:
            cause = f"unknown tool {brief(call.name)}; {nearest(call.name, TOOLS)}"
            raise MCPError(types.INVALID_PARAMS, cause)
        try:
            result = await tool.run(agent, tool.parse(call.arguments or {}))
        except HandrailError as error:
            return _failed(str(error))
        except Exception as error:
            logger().error("tool_failed", tool=call.name, **trace_of(error))
            return _failed("the tool failed; the server's log says where")
        return types.CallToolResult(
            content=[types.TextContent(text=result.model_dump_json())],
            structured_content=result.model_dump(mode="json"),
        )

    return Server(
        "handrail",
        version=version("handrail"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(controller: Controller, subject: str) -> None:
    """Returns when the client closes standard input."""
    server = _server(Agent(controller, subject))
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
