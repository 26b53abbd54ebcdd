"""All the proxy's answers share one clock."""

import asyncio
from contextlib import nullcontext

from streamkit.proxy.tasks import OpenAnswers


class Silent(nullcontext):
    """An answer that ends after its third tick."""

    seconds_to_tick = 0

    def __init__(self, *, client_reads):
        super().__init__()
        self.client_reads, self.ticks, self.over = client_reads, 0, asyncio.Event()

    async def run(self):
        await self.over.wait()

    async def tick(self):
        self.ticks += 1
        if not self.client_reads:
            await asyncio.Event().wait()
        if self.ticks == 3:
            self.over.set()


def test_a_client_that_does_not_read_holds_up_no_other_and_leaves_no_task(monkeypatch):
    monkeypatch.setattr("streamkit.proxy.tasks.SHORTEST_TICK", 0.001)

    async def serve():
        answers, stuck_says = OpenAnswers(), asyncio.Queue()
        stuck, healthy = Silent(client_reads=False), Silent(client_reads=True)
        stuck_run = asyncio.create_task(answers.run(stuck, stuck_says.get))
        await asyncio.wait_for(answers.run(healthy, asyncio.Queue().get), 10)
        stuck_says.put_nowait({"type": "http.disconnect"})
        await asyncio.wait_for(stuck_run, 10)
        await asyncio.sleep(0)
        return stuck.ticks, healthy.ticks, len(asyncio.all_tasks())

    assert asyncio.run(serve()) == (1, 3, 1)
