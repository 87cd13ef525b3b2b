"""Where the parts of one GitHub are, given the address of its REST API."""

from yarl import URL

from kraftbot.forges.transport import same_origin


class Addresses:
    def __init__(self, api_url: str) -> None:
        self.api = api_url.rstrip("/")
        api = URL(self.api)
        # Enterprise Server has everything on one host; the others keep the API on `api.`.
        self.is_enterprise_server = api.path.endswith("/api/v3")
        if self.is_enterprise_server:
            self.graphql = self.api.removesuffix("/v3") + "/graphql"
            self.web = api.origin()
        else:
            self.graphql = self.api + "/graphql"
            self.web = api.origin().with_host((api.host or "").removeprefix("api."))

    def is_api(self, url: str) -> bool:
        return same_origin(url, URL(self.api))

    def is_web(self, url: str) -> bool:
        return same_origin(url, self.web)

    def email(self, account_id: int, login: str) -> str:
        return f"{account_id}+{login}@users.noreply.{self.web.host}"
