"""Which addresses a task may reach. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self

Address = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# What some versions of Python call global: protocol assignments, 6to4 and its relays, a block
# for documentation, and the address at which Azure serves a machine's own configuration.
_NOT_PUBLIC = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "3fff::/20", "168.63.129.16"))
)


@dataclass(frozen=True)
class AllowList:
    """What the operator allows besides public addresses."""

    hosts: frozenset[str] = frozenset()
    networks: tuple[IPv4Network | IPv6Network, ...] = ()

    @classmethod
    def parse(cls, entries: Iterable[str]) -> Self:
        """Each entry is a host name, `*.domain`, an address or a CIDR block."""
        hosts, networks = set(), []
        for entry in filter(None, map(str.strip, entries)):
            try:
                networks.append(ip_network(entry, strict=False))
            except ValueError:
                if "/" in entry or ":" in entry or "*" in entry.removeprefix("*."):
                    raise ValueError(
                        f"{entry!r} is not a host name, an address or a CIDR block."
                    ) from None
                hosts.add(_canonical(entry))
        return cls(frozenset(hosts), tuple(networks))

    def permits(self, host: str, address: str) -> bool:
        """Whether a task that asked for `host` may be connected to `address`."""
        ip = _unwrapped(ip_address(address))
        return is_public(ip) or self._names(host) or any(ip in net for net in self.networks)

    def _names(self, host: str) -> bool:
        host = _canonical(host)
        return any(host == h or (h.startswith("*.") and host.endswith(h[1:])) for h in self.hosts)


def is_public(ip: Address) -> bool:
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _NOT_PUBLIC)


def _unwrapped(ip: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(ip, IPv6Address) and (ip.ipv4_mapped or ip in _NAT64):
        return IPv4Address(ip.packed[-4:])
    return ip


def _canonical(host: str) -> str:
    return host.lower().rstrip(".")
