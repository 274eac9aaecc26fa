"""HTTP calls: typed errors, retries that cannot pay twice, and waiting for long work."""

import time
import uuid
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx

from veilstat.errors import ReleaseFailed, TooMany, Unavailable, VeilstatError, from_problem

Json = dict[str, Any]

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 4.0
LONGEST_POLL_SECONDS = 0.5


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
            time.sleep(min(FIRST_PAUSE_SECONDS * 2**tries, LONGEST_PAUSE_SECONDS))
            tries += 1

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON of a successful response."""
        response = self.send(method, path, **options)
        return response.json() if response.content else None

    def release(self, path: str, request: Json) -> Json:
        """Buy a release, and wait for it. Quick work takes one round trip."""
        headers = {"Prefer": "respond-async, wait=1", "Idempotency-Key": uuid.uuid4().hex}
        return self.finished(self.call("POST", path, json=request, headers=headers, repeatable=True))

    def finished(self, release: Json) -> Json:
        """The release once it has ended. An interrupt leaves it running, and the same request then collects it."""
        if release["status"] == "running":
            release = self._follow(release) | {"replayed": release["replayed"]}
        if release["status"] in ("failed", "cancelled"):
            raise ReleaseFailed(f"Release {release['id']} ended as {release['status']}. Its charge stays.")
        return release

    def bar(self, label: str, total: float, **style: Any) -> Any:
        """A progress bar that appears only if the work lasts."""
        from tqdm.auto import tqdm

        return tqdm(desc=label, total=total, delay=0.3, leave=False, disable=not self._progress, **style)

    def _follow(self, release: Json) -> Json:
        pause = 0.02
        with self.bar(release["kind"], 1, bar_format="{l_bar}{bar}| {elapsed}") as bar:
            while release["status"] == "running":
                time.sleep(pause)
                pause = min(pause * 1.5, LONGEST_POLL_SECONDS)
                release = self.call("GET", route("releases", release["id"]))
                bar.update(release["progress"] - bar.n)
        return release


def _refusal(response: httpx.Response) -> VeilstatError:
    response.read()
    if response.headers.get("Content-Type") != "application/problem+json":
        return from_problem(response.status_code, "", f"{response.url} answered {response.status_code}.")
    problem = response.json()
    return from_problem(response.status_code, problem["type"], problem["detail"])
