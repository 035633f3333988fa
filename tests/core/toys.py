"""Small nodes for testing the core. Also loaded with --nodes, so it imports nothing from the tests."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import optnet


class Ask(optnet.Message):
    x: float


class Answer(optnet.Message):
    y: float


class Scale(optnet.Node):
    """Multiplies."""

    factor: float = 1.0
    """What to multiply by."""
    label: str = ""

    @optnet.serves
    def apply(self, ask: Ask) -> Answer:
        return Answer(y=self.factor * ask.x)


class Relay(optnet.Node):
    """Passes the question on, and adds one."""

    onward = optnet.calls(Ask, Answer)

    @optnet.serves
    def apply(self, ask: Ask) -> Answer:
        return Answer(y=self.onward(ask).y + 1)


class Poll(optnet.Node):
    """Asks every server, and adds up."""

    voters = optnet.calls(Ask, Answer, many=True)

    @optnet.serves
    def apply(self, ask: Ask) -> Answer:
        return Answer(y=sum(answer.y for answer in self.voters.broadcast(ask)))


class Order(optnet.Message):
    count: int = 8
    rounds: int = 1
    table: optnet.FloatArray = np.zeros(1)


class Item(optnet.Message):
    index: int
    table: optnet.FloatArray


class Draw(optnet.Message):
    value: float
    process: int = 0
    address: int = 0


class Harvest(optnet.Result):
    values: optnet.FloatArray
    causes: tuple[str, ...] = ()
    places: tuple[tuple[int, int], ...] = ()

    def acceptable(self):
        return len(self.values) > 0

    def sections(self):
        return [optnet.Section("Values", [optnet.Chart("Drawn", [{"y": self.values}])])]

    def tables(self):
        return {"values": optnet.Grid(["name", "value"], [("=1+1", value) for value in self.values])}


class Dice(optnet.Node):
    """Draws a number, slowly. It can log its calls, fail, or kill the worker that runs it."""

    seconds: float = 0.0
    log: str = ""
    failing: tuple[int, ...] = ()
    home: int = 0
    die_once: str = ""

    @optnet.serves
    def roll(self, item: Item) -> Draw:
        if self.die_once and os.getpid() != self.home and not Path(self.die_once).exists():
            Path(self.die_once).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        optnet.progress("rolling", os.getpid())
        time.sleep(self.seconds)
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(f"{os.getpid()}\n")
        if item.index in self.failing:
            raise ZeroDivisionError(f"item {item.index}")
        optnet.warn(f"rolled in group {item.index % 3}")
        place = {"process": os.getpid(), "address": item.table.ctypes.data} if self.home else {}
        return Draw(value=optnet.rng().random() + item.table[-1], **place)


class Farm(optnet.Node):
    """Maps items over `work` in rounds."""

    tolerant: bool = False
    limit_seconds: float | None = None
    work = optnet.calls(Item, Draw)

    @optnet.serves
    def harvest(self, order: Order) -> Harvest:
        replies = []
        deadline = optnet.Deadline(self.limit_seconds)
        for _ in range(order.rounds):
            items = [Item(index=index, table=order.table) for index in range(order.count)]
            replies += self.work.attempt(items) if self.tolerant else self.work.map(items)
            optnet.best_so_far(self._result(replies))
            if optnet.stopping() or deadline.passed():
                break
        return self._result(replies)

    def _result(self, replies):
        draws = [reply for reply in replies if isinstance(reply, Draw)]
        return Harvest(
            values=[draw.value for draw in draws],
            causes=[reply.cause for reply in replies if isinstance(reply, optnet.Failure)],
            places=[(draw.process, draw.address) for draw in draws if draw.process],
        )


class Subcontractor(optnet.Node):
    """Answers an item with a map of its own."""

    work = optnet.calls(Item, Draw)

    @optnet.serves
    def roll(self, item: Item) -> Draw:
        return Draw(value=sum(draw.value for draw in self.work.map([item] * 3)))


def farm(tolerant=False, limit_seconds=None, nested=False, **dice):
    worker = Subcontractor().connect(work=Dice(**dice)) if nested else Dice(**dice)
    return Farm(tolerant=tolerant, limit_seconds=limit_seconds).connect(work=worker)
