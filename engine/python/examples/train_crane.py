"""Trains a small neural network to drive a crane, by differentiating through the simulation.

The trolley must carry a hanging load to x = 0, and leave it at rest. PyTorch holds the controller, and weft the
physics. Run it as `python train_crane.py [PICTURE]`.
"""

import sys

import matplotlib.pyplot as plt
import torch

import weft_engine as weft

kernels = weft.Kernels("""
const GRAVITY: f32 = 9.81;
const ROPE: f32 = 2.0;
const SUBSTEPS: i32 = 10;

/// A state is the trolley's position and speed, and the rope's angle and its rate.
#[kernel]
fn advance(state: &mut Array<Vec4>, acceleration: &Array<f32>, duration: f32) {
    let (mut s, push) = (state[tid()], acceleration[tid()]);
    let dt = duration / SUBSTEPS as f32;
    for _ in 0..SUBSTEPS {
        s.y += push * dt;
        s.w -= (GRAVITY * s.z.sin() + push * s.z.cos()) / ROPE * dt;
        s.x += s.y * dt;
        s.z += s.w * dt;
    }
    state[tid()] = s;
}
""")
advance = weft.torch.function(kernels.advance)

DECISIONS = 24
INTERVAL = 0.25  # seconds between two decisions
MOST_ACCELERATION = 2.0
# What a unit of each part of the state costs.
WEIGHTS = torch.tensor([1.0, 1.0, 40.0, 10.0])


def drive(controller: torch.nn.Module, start: torch.Tensor) -> torch.Tensor:
    """The states of cranes that start at rest at these positions, by time, crane and part."""
    states = [torch.nn.functional.pad(start[:, None], (0, 3))]
    for _ in range(DECISIONS):
        acceleration = MOST_ACCELERATION * controller(states[-1]).squeeze(1)
        (state,) = advance(states[-1], acceleration, INTERVAL)
        states.append(state)
    return torch.stack(states)


def cost(states: torch.Tensor) -> torch.Tensor:
    """Only the second half of the time counts, so the load may swing on its way."""
    return (WEIGHTS * states[DECISIONS // 2 :] ** 2).mean()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    controller = torch.nn.Sequential(
        torch.nn.Linear(4, 16, bias=False), torch.nn.Tanh(), torch.nn.Linear(16, 1, bias=False), torch.nn.Tanh()
    )
    optimiser = torch.optim.Adam(controller.parameters(), lr=0.05)
    history = []
    for _ in range(40):
        optimiser.zero_grad()
        loss = cost(drive(controller, 4.0 * torch.rand(32) - 2.0))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(controller.parameters(), 1.0)
        optimiser.step()
        history.append(loss.item())

    with torch.no_grad():
        states = drive(controller, torch.tensor([-2.0, -1.0, 0.5, 1.5]))
    position, angle = states[..., 0], states[..., 2].rad2deg()
    print(f"cost: {history[0]:.3g} at first, {history[-1]:.3g} at last")
    print(f"at the end: within {position[-1].abs().max():.3f} m and {angle[-1].abs().max():.2f} degrees")

    _, (training, trolley, rope) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
    time = INTERVAL * torch.arange(DECISIONS + 1)
    training.semilogy(history)
    training.set(title="Training", xlabel="iteration", ylabel="cost")
    trolley.plot(time, position)
    trolley.set(title="The trolley, from four starts", xlabel="time (s)", ylabel="position (m)")
    rope.plot(time, angle)
    rope.set(title="The rope", xlabel="time (s)", ylabel="angle (degrees)")
    plt.savefig(sys.argv[1] if len(sys.argv) > 1 else "crane.png")


if __name__ == "__main__":
    main()
