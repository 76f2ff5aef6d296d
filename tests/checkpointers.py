"""A checkpointer for the tests of resuming. It needs only torch, as the tests for a bare GPU machine do."""

from trainers.training.snapshot import pack, unpack


class AtStep:
    """Keeps the state of one step in memory. A second training that is given it goes on from there."""

    def __init__(self, step, device):
        self.step, self.device, self.content = step, device, None

    def restore(self):
        return self.content and unpack(self.content, self.device)

    def due(self, step):
        return step == self.step

    def save(self, state):
        self.content = b"".join(pack(state, self.device))
