"""The package's public names and their parameters, which later releases must keep."""

import inspect

import weft_engine as weft

RECORDED = """
Bvh(lower, upper)
Device(name='cpu', *, threads=None, deterministic=False, adapter=None)
Device.backend
Device.name
Device.threads
Error(message, kind='invalid', file=None, line=None, column=None)
Function
HashGrid(points, cell, period=None)
HashGrid.period
Kernels(text, /, *, name='<kernels>', device='cpu', fast_math=False)
Kernels.dtype(self, element, /)
Kernels.load(path, /, *, device='cpu', fast_math=False)
Mesh(points, triangles)
Picture
Scene(path, /, **settings)
Scene.build(self, device='cpu')
Scene.fit(self, of, wrt, *, iterations=500, device='cpu', steps=None, memory=None)
Scene.gradient(self, of, wrt, *, device='cpu', steps=None, memory=None)
Scene.parse(text, /, **settings)
Scene.run(self, device='cpu', *, steps=None, out=None)
Scene.set(self, /, **settings)
Scene.steps
Scene.sweep(self, values, columns=None, *, device='cpu', steps=None)
Simulation
Simulation.arrays
Simulation.checkpoint(self)
Simulation.device
Simulation.eval(self, expression)
Simulation.finish(self)
Simulation.keys(self)
Simulation.parameters
Simulation.picture(self, name=None)
Simulation.replace(self, name, array)
Simulation.restore(self, checkpoint)
Simulation.resume(self, path)
Simulation.save_checkpoint(self, path)
Simulation.setup(self)
Simulation.step(self, count=1)
Simulation.steps
Simulation.view(self, name)
Warning
jax.function(f, *, of=None, wrt=None)
torch.function(f, *, of=None, wrt=None)
"""

# Only the package makes these, so their constructors carry no promise.
NOT_CONSTRUCTED = {"Function", "Picture", "Simulation", "Warning"}


def parameters(function):
    signature = inspect.signature(function)
    bare = [it.replace(annotation=it.empty) for it in signature.parameters.values()]
    return str(inspect.Signature(bare))


def describe(name):
    public_class = getattr(weft, name)
    yield name if name in NOT_CONSTRUCTED else name + parameters(public_class)
    for member in sorted(it for it in vars(public_class) if not it.startswith("_")):
        value = getattr(public_class, member)
        yield f"{name}.{member}" + (parameters(value) if callable(value) else "")


def test_the_interface_is_as_recorded():
    names = [name for name in dir(weft) if not name.startswith("_")]
    lines = [line for name in names for line in describe(name)]
    for framework in ["jax", "torch"]:
        module = getattr(weft, framework)
        lines += [f"{framework}.{name}{parameters(getattr(module, name))}" for name in module.__all__]
    assert lines == RECORDED.strip().splitlines()
