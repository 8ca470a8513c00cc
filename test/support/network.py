"""Sets up the loopback device of a fresh network namespace over netlink, where `ip` may not be installed."""

import socket
import struct
import sys

NEW_LINK, NEW_ADDRESS, DELETE_ADDRESS, NEW_ROUTE = 16, 20, 21, 24
REQUEST_AND_ACK, CREATE = 0x5, 0x400
LOOPBACK = 1


def send(kind, body, flags=0):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as link:
        link.send(struct.pack("IHHII", 16 + len(body), kind, REQUEST_AND_ACK | flags, 0, 0) + body)
        (error,) = struct.unpack_from("i", link.recv(4096), 16)
        if error:
            sys.exit(f"netlink error {error}")


def attribute(kind, value):
    return struct.pack("HH", 4 + len(value), kind) + value


def address(ip):
    return struct.pack("BBBBI", socket.AF_INET, 32, 0, 0, LOOPBACK) + attribute(2, socket.inet_aton(ip))


if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
    sys.exit("this is not a fresh network namespace")

match sys.argv[1:]:
    case ["up"]:
        send(NEW_LINK, struct.pack("BxHiII", 0, 0, LOOPBACK, 1, 1))
        send(NEW_ADDRESS, address("192.0.2.1"), CREATE)
        route = struct.pack("BBBBBBBBI", socket.AF_INET, 16, 0, 0, 254, 3, 253, 1, 0)
        destination = attribute(1, socket.inet_aton("10.96.0.0")) + attribute(4, struct.pack("I", LOOPBACK))
        send(NEW_ROUTE, route + destination, CREATE)
    case ["add", ip]:
        send(NEW_ADDRESS, address(ip), CREATE)
    case ["remove", ip]:
        send(DELETE_ADDRESS, address(ip))
