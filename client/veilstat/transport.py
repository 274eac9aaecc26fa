"""HTTP calls: typed errors, retries that cannot pay twice, and waiting for long work."""

import uuid
from collections.abc import Callable
from operator import itemgetter
from time import sleep
from typing import Any
from urllib.parse import quote

import httpx

from veilstat.errors import ReleaseFailed, TooMany, Unavailable, VeilstatError, from_problem

Json = dict[str, Any]

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 4.0
LONGEST_POLL_SECONDS = 0.5
BAR_AFTER_SECONDS = 0.3


def route(*steps: str) -> str:
    """A path under /v1 in which each name stays one step, whatever it holds."""
    return "/v1/" + "/".join(quote(step, safe="").replace(".", "%2E") for step in steps)


class Transport:
    def __init__(self, http: httpx.Client, key: str, *, retries: int, progress: bool) -> None:
        self.http, self._retries, self._progress = http, retries, progress
        self._authorization = {"Authorization": f"Bearer {key}"}

    def send(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = False,
        headers: dict[str, str] | None = None,
        content: Callable[[], Any] = lambda: None,
        stream: bool = False,
        **options: Any,
    ) -> httpx.Response:
        """A successful response. `content` makes the body anew for each try.

        A call that the service certainly did not act on is always tried again. One that it may have acted on is tried
        again only if it is a GET or `repeatable`.
        """
        headers, tries = self._authorization | (headers or {}), 0
        while True:
            error: VeilstatError
            try:
                request = self.http.build_request(method, path, headers=headers, content=content(), **options)
                response = self.http.send(request, stream=stream)
                if response.is_success:
                    return response
                error = _refusal(response)
                untouched = isinstance(error, TooMany)
            except httpx.TransportError as fault:
                error = Unavailable(f"No answer from {self.http.base_url}: {fault}")
                untouched = isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout)
            harmless = isinstance(error, Unavailable) and (repeatable or method == "GET")
            if tries >= self._retries or not (untouched or harmless):
                raise error
            sleep(min(FIRST_PAUSE_SECONDS * 2**tries, LONGEST_PAUSE_SECONDS))
            tries += 1

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON of a successful response."""
        response = self.send(method, path, **options)
        return response.json() if response.content else None

    def order(self, path: str, request: Json) -> Json:
        """Pay for a request, leaving out fields that are None. Quick work comes back done, in one round trip."""
        given = {field: value for field, value in request.items() if value is not None}
        headers = {"Prefer": "respond-async, wait=1", "Idempotency-Key": uuid.uuid4().hex}
        return dict(self.call("POST", path, json=given, headers=headers, repeatable=True))

    def release(self, path: str, request: Json) -> Json:
        """Buy a release, and wait for it. An interrupt leaves it running, and the same request then collects it."""
        first = self.order(path, request)
        ended = self.follow(first, route("releases", str(first["id"])), itemgetter("progress"))
        return ended | {"replayed": first["replayed"]}

    def follow(self, work: Json, path: str, progress: Callable[[Json], float]) -> Json:
        """Read `work` again from `path` until it has ended with a result."""
        if work["status"] == "running":
            pause = 0.02
            with self.bar(work["kind"], 1, bar_format="{l_bar}{bar}| {elapsed}") as bar:
                while work["status"] == "running":
                    sleep(pause)
                    pause = min(pause * 1.5, LONGEST_POLL_SECONDS)
                    work = self.call("GET", path)
                    bar.update(progress(work) - bar.n)
        if work["result"] is None:
            raise ReleaseFailed(f"{work['id']} ended as {work['status']}, with no result. Its charge stays.")
        return work

    def bar(self, label: str, total: float, **style: Any) -> Any:
        """A progress bar that appears only if the work lasts."""
        from tqdm.auto import tqdm

        return tqdm(
            desc=label,
            total=total,
            delay=BAR_AFTER_SECONDS,
            miniters=0,
            leave=False,
            disable=not self._progress,
            **style,
        )


def _refusal(response: httpx.Response) -> VeilstatError:
    response.read()
    if response.headers.get("Content-Type") != "application/problem+json":
        return from_problem(response.status_code, "", f"{response.url} answered {response.status_code}.")
    problem = response.json()
    return from_problem(response.status_code, problem["type"], problem["detail"])
