"""The twelve kinds in Numba.

Four habits keep it fast. Constants are f32, since a Python float would promote to f64. Vectors are read from flat
arrays, so that their stride is a constant. Computed indices are unsigned, which skips the test for a negative one.
Inner loops run from 0 over rows, with the edges peeled, so that they vectorise.
"""

from functools import partial

from numba_kinds import indexed, paths, solvers, stencils

from harness.adapters.numba_adapter import Simulation

__all__ = ["VARIANTS", "Simulation"]

VARIANTS = {
    "fdtd": {"rows": stencils.fdtd},
    "shallow_water": {"rows": stencils.shallow_water},
    "seismic": {"rows": stencils.seismic},
    "multigrid": {
        "serial": partial(solvers.multigrid, threaded_from=2**31),
        "threaded": partial(solvers.multigrid, threaded_from=100),
    },
    "cg": {"serial": partial(solvers.cg, threaded=False), "threaded": partial(solvers.cg, threaded=True)},
    "advection": {"rows": indexed.advection},
    "molecules": {
        "branches": partial(indexed.molecules, find_forces=indexed.forces_by_branches),
        "packed": partial(indexed.molecules, find_forces=indexed.forces_packed),
    },
    "pagerank": {
        "plain": partial(indexed.pagerank, pull=indexed.pull_reordered),
        "in_order": partial(indexed.pagerank, pull=indexed.pull_in_order),
    },
    "plasma": {"copies": indexed.plasma},
    "monte_carlo": {"blocks": paths.monte_carlo},
    "orbits": {"plain": paths.orbits},
    "fem": {"copies": indexed.fem},
}
