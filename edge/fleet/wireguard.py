"""The private network over which Ansible reaches the nodes. The broker's machine is its hub."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass

import yaml

from edge.fleet.cloud_init import ADMIN
from edge.fleet.keys import public_wireguard_key

HUB_NUMBER = 1
_PORT = 51820
# A private IPv6 range of its own meets no address that a modem or an office already uses.
_NETWORK = ipaddress.ip_network("fd6f:7265:7374::/64")


@dataclass(frozen=True)
class Peer:
    number: int
    private_key: bytes

    @property
    def address(self) -> str:
        return str(_NETWORK[self.number])

    def as_interface(self) -> str:
        address = f"{self.address}/{_NETWORK.prefixlen}"
        return f"[Interface]\nAddress = {address}\nPrivateKey = {self.private_key.decode()}\nMTU = 1280\n"

    def as_peer(self) -> str:
        return (
            f"\n[Peer]\nPublicKey = {public_wireguard_key(self.private_key)}\nAllowedIPs = {self.address}\n"
        )


def node_conf(node: Peer, hub: Peer, host: str) -> bytes:
    """The keepalive holds a way open through the mobile network's NAT. A node can reach only the hub."""
    endpoint = f"[{host}]:{_PORT}" if ":" in host else f"{host}:{_PORT}"
    return f"{node.as_interface()}{hub.as_peer()}Endpoint = {endpoint}\nPersistentKeepalive = 25\n".encode()


def hub_conf(hub: Peer, nodes: Mapping[str, Peer]) -> bytes:
    peers = "".join(node.as_peer() for node in nodes.values())
    return f"{hub.as_interface()}ListenPort = {_PORT}\n{peers}".encode()


def inventory(nodes: Mapping[str, Peer]) -> bytes:
    hosts = {name: {"ansible_host": node.address} for name, node in nodes.items()}
    variables = {
        "ansible_user": ADMIN,
        "ansible_python_interpreter": "/usr/bin/python3",
        # WireGuard has already proved who has the address.
        "ansible_ssh_common_args": "-o StrictHostKeyChecking=accept-new",
    }
    return yaml.safe_dump({"nodes": {"hosts": hosts, "vars": variables}}, allow_unicode=True).encode()
