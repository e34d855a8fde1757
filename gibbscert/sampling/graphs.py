"""Whole trajectories as CUDA graphs."""

import warnings

import torch
from torch import Tensor

from gibbscert.sampling.integrators import Integrator
from gibbscert.sampling.potential import Potential, State


class CapturedIntegrator:
    """An integrator that replays a recorded trajectory, which saves launching each kernel anew.

    A graph is recorded when the same number of steps is asked for twice running. If the potential
    cannot be recorded (a module that branches on a value, say), the integrator runs as it is.
    """

    def __init__(self, integrator: Integrator) -> None:
        self.integrator, self.usable = integrator, True
        self._shape: tuple[int, int, int | None] | None = None
        self._recording: tuple[torch.cuda.CUDAGraph, list[Tensor], State] | None = None

    def _record(self, potential: Potential, inputs: list[Tensor], steps: int) -> None:
        fixed = [tensor.clone() for tensor in inputs]
        state, (beta, pace) = State(*fixed[:4]), fixed[4:]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # libraries set up their workspaces outside the recording
            self.integrator(potential, state, beta, pace, 1)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph):
                outputs = self.integrator(potential, state, beta, pace, steps)
            self._recording = graph, fixed, outputs
        except RuntimeError as error:
            self.usable = False
            warnings.warn(f"Running without CUDA graphs: {error}", stacklevel=2)

    def __call__(
        self, potential: Potential, state: State, beta: Tensor, pace: Tensor, steps: int
    ) -> State:
        # A potential that moves its data to smaller blocks frees the memory that a graph reads.
        blocks = getattr(potential, "block_rows", None)
        inputs, shape = [*state, beta, pace], (steps, len(state.position), blocks)
        if shape != self._shape:
            self._shape, self._recording = shape, None
        elif self._recording is None and self.usable:
            self._record(potential, inputs, steps)
        if self._recording is None:
            return self.integrator(potential, state, beta, pace, steps)
        graph, fixed, outputs = self._recording
        for slot, tensor in zip(fixed, inputs, strict=True):
            slot.copy_(tensor)
        graph.replay()
        return State(*(tensor.clone() for tensor in outputs))
