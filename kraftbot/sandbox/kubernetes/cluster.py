"""The few requests that we make of the API server, all within one namespace."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

import aiohttp
from kubernetes_asyncio import config
from kubernetes_asyncio.client import ApiClient, Configuration
from kubernetes_asyncio.stream import WsApiClient

from kraftbot.errors import Unavailable
from kraftbot.sandbox.kubernetes.manifests import Object
from kraftbot.sandbox.protocol import SandboxMissing

T = TypeVar("T")
Kind = Literal["pods", "persistentvolumeclaims", "leases"]
Selector = Mapping[str, str]

_ANSWER_SECONDS = 60
_WATCH_SECONDS = 240


def named(name: str) -> Selector:
    return {"fieldSelector": f"metadata.name={name}"}


def labelled(label: str, value: str | None = None) -> Selector:
    return {"labelSelector": label if value is None else f"{label}={value}"}


class Cluster:
    """Objects are plain JSON. Every failure is `Unavailable`, with the API server's reason."""

    def __init__(self, configuration: Configuration, namespace: str) -> None:
        self._namespace = namespace
        self._api, self._streams = ApiClient(configuration), WsApiClient(configuration)

    @classmethod
    async def connect(cls, namespace: str) -> Self:
        configuration = Configuration()
        # Each task holds a watch and each keeper a stream, for as long as they run.
        configuration.connection_pool_maxsize = 0
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(client_configuration=configuration)
            else:
                file = os.environ.get("KUBECONFIG")
                await config.load_kube_config(file, client_configuration=configuration)
        except (config.ConfigException, OSError) as error:
            why = "Run the server in a pod, or set KUBECONFIG."
            raise SandboxMissing(f"No Kubernetes cluster was found: {error} {why}") from error
        return cls(configuration, namespace)

    async def close(self) -> None:
        await self._api.close()
        await self._streams.close()

    async def create(self, kind: Kind, manifest: Object) -> Object | None:
        """None if the name is taken."""
        return await self._ask("POST", kind, body=manifest, tolerated=(409,))

    async def patch(self, kind: Kind, name: str, changes: Object) -> Object | None:
        """None if there is no such object."""
        return await self._ask("PATCH", kind, name, body=changes, tolerated=(404,))

    async def delete(self, kind: Kind, name: str, uid: str | None = None) -> None:
        """Does not wait. With `uid`, spares a later object of the same name."""
        options = {"preconditions": {"uid": uid}} if uid else None
        await self._ask("DELETE", kind, name, body=options, tolerated=(404, 409))

    async def find(self, kind: Kind, selector: Selector) -> list[Object]:
        return (await self._listing(kind, selector))[0]

    async def until(
        self, kind: Kind, selector: Selector, decide: Callable[[list[Object]], T | None]
    ) -> T:
        """Show `decide` the objects whenever they change, until it returns something true."""
        while True:
            objects, version = await self._listing(kind, selector)
            if decision := decide(objects):
                return decision
            # An event is only the cue to list again, so none can be missed or misread.
            query = {"watch": "1", "resourceVersion": version, "timeoutSeconds": _WATCH_SECONDS}
            async with (
                _asking(_WATCH_SECONDS + _ANSWER_SECONDS),
                await self._request(self._api, "GET", kind, query={**selector, **query}) as events,
            ):
                await _raise_for_status(events)
                await events.content.readany()

    async def execute(self, pod: str, argv: Sequence[str]) -> aiohttp.ClientWebSocketResponse:
        query = {"command": list(argv), "stdin": "true", "stdout": "true", "stderr": "true"}
        async with _asking():
            opening = await self._request(self._streams, "GET", "pods", f"{pod}/exec", query=query)
            stream: aiohttp.ClientWebSocketResponse = await opening
        return stream

    async def _listing(self, kind: Kind, selector: Selector) -> tuple[list[Object], str]:
        listing = await self._ask("GET", kind, query=selector)
        assert listing
        return listing["items"], listing["metadata"]["resourceVersion"]

    async def _ask(
        self, method: str, kind: Kind, name: str = "", *, tolerated: Sequence[int] = (), **rest: Any
    ) -> Object | None:
        async with _asking(), await self._request(self._api, method, kind, name, **rest) as answer:
            if answer.status in tolerated:
                return None
            await _raise_for_status(answer)
            found: Object = await answer.json()
        return found

    async def _request(
        self,
        client: ApiClient,
        method: str,
        kind: Kind,
        name: str = "",
        *,
        query: Mapping[str, object] | None = None,
        body: Object | None = None,
    ) -> Any:
        group = "apis/coordination.k8s.io" if kind == "leases" else "api"
        form = "merge-patch+json" if method == "PATCH" else "json"
        return await client.call_api(
            f"/{group}/v1/namespaces/{self._namespace}/{kind}/{name}".rstrip("/"),
            method,
            query_params=list((query or {}).items()),
            header_params={"Content-Type": f"application/{form}"},
            body=body,
            auth_settings=["BearerToken"],
            _preload_content=False,
        )


@contextlib.asynccontextmanager
async def _asking(seconds: float = _ANSWER_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except (aiohttp.ClientError, OSError) as error:
        # Never the error's repr, which holds the request's headers.
        raise Unavailable(f"Kubernetes failed: {str(error) or 'no answer in time'}") from None


async def _raise_for_status(answer: aiohttp.ClientResponse) -> None:
    if not answer.ok:
        status = await answer.json()
        raise Unavailable(f"Kubernetes answered {answer.status}: {status.get('message')}")
