"""The command's client: of a running scheduler, or of workers that it starts on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
from distributed import Client, LocalCluster

from gputree.backends import devices

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def card_names() -> list[str]:
    """Return what `CUDA_VISIBLE_DEVICES` calls each card that this process can use."""
    count = 0
    while not devices.problem("cuda", count):
        count += 1
    listed = os.environ.get(_VISIBLE)
    return listed.split(",")[:count] if listed else list(map(str, range(count)))


@contextmanager
def local_client(n_workers: int, device: str) -> Iterator[Client]:
    """Each card gets one worker. The others use the CPU, and share its cores."""
    word, card = devices.parse(device)
    cards = card_names() if word in ("auto", "cuda") else []
    if card is not None or (word == "cuda" and n_workers > len(cards)):
        raise ValueError(
            f"--workers {n_workers} gives each worker a card of its own, of {len(cards)} here. "
            f"Pass --device auto or fewer workers, and choose cards by {_VISIBLE}."
        )
    cluster = LocalCluster(
        n_workers=0,
        threads_per_worker=max(joblib.cpu_count() // n_workers, 1),
        memory_limit=1 / n_workers,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster, direct_to_workers=True) as client:
        for number in range(n_workers):
            options = (
                {
                    "env": {
                        _VISIBLE: cards[number],
                    },
                    "nthreads": 1,
                }
                if number < len(cards)
                else {"env": {_VISIBLE: ""}}
            )
            spec = cluster.new_spec
            cluster.worker_spec[number] = spec | {"options": spec["options"] | options}
        cluster.scale(n_workers)
        client.wait_for_workers(n_workers)
        yield client


def remote_client(address: str) -> Client:
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler {address} cannot be reached: {error}") from None
