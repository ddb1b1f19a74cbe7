"""The worker's read-only HTTP port. Faust's own server would also expose the tables, and starts too late."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from streams.errors import UserError

# Says what is wrong, or None.
Diagnosis = Callable[[], str | None]


def _handler(diagnose: Diagnosis) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(_request: web.Request) -> web.Response:
        problem = diagnose()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    return handle


@asynccontextmanager
async def serving(host: str, port: int, not_ready: Diagnosis, not_live: Diagnosis) -> AsyncIterator[None]:
    pages = web.Application()
    pages.router.add_get("/ready", _handler(not_ready))
    pages.router.add_get("/live", _handler(not_live))
    pages.router.add_get("/metrics", make_aiohttp_handler())
    runner = web.AppRunner(pages, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as problem:
            raise UserError(f"cannot listen on {host}:{port} (see --host and --port): {problem.strerror}") from None
        yield
    finally:
        await runner.cleanup()
