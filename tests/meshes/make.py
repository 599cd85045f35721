"""Writes the small files of this folder with Gmsh, VTK and SciPy: `pip install gmsh vtk scipy`, and run it here.

Every mesh fills the unit cube. `temperature` is x + 2y + 3z at the points, and `middle` is the mean of a cell's points.
"""

import gmsh
import numpy as np
import scipy.io
import scipy.sparse
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkBitArray, vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkDataSet, vtkImageData, vtkRectilinearGrid, vtkUnstructuredGrid
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOXML import vtkXMLImageDataWriter, vtkXMLUnstructuredGridWriter

SLOPE = np.array([1.0, 2.0, 3.0])


def write_gmsh(name: str, version: float, is_binary: bool, partitions: int = 0) -> None:
    """Quadratic tetrahedra in two groups, the face x = 0 in a third, and tags that are sparse and fall."""
    gmsh.clear()
    model, mesh = gmsh.model, gmsh.model.mesh
    model.occ.addBox(0, 0, 0, 1, 1, 1)
    model.occ.synchronize()
    model.addPhysicalGroup(3, [1], 7, "solid")
    model.addPhysicalGroup(3, [1], 8, "steel")
    model.addPhysicalGroup(2, [1], 7, "left face")
    mesh.setSize(model.getEntities(0), 2)
    mesh.generate(3)
    mesh.setOrder(2)
    tags = mesh.getNodes()[0]
    mesh.renumberNodes(tags, 1_000_000 - 997 * tags)
    if partitions:
        mesh.partition(partitions)
    gmsh.option.setNumber("Mesh.MshFileVersion", version)
    gmsh.option.setNumber("Mesh.Binary", is_binary)
    gmsh.option.setNumber("Mesh.SaveParametric", partitions > 0)
    gmsh.write(name)

    # Version 2.2 renumbers what it writes, so the data goes by the tags in the file.
    gmsh.clear()
    gmsh.open(name)
    tags, coordinates, _ = mesh.getNodes()
    point = dict(zip(tags, coordinates.reshape(-1, 3), strict=True))
    cells, nodes = mesh.getElementsByType(11)
    views = [
        ("temperature", "NodeData", tags, [[point[tag] @ SLOPE] for tag in tags]),
        ("middle", "ElementData", cells, [np.mean([point[tag] for tag in row], 0) for row in nodes.reshape(-1, 10)]),
    ]
    gmsh.option.setNumber("PostProcessing.SaveMesh", 0)
    for title, kind, owners, values in views:
        view = gmsh.view.add(title)
        gmsh.view.addModelData(view, 0, "", kind, owners, values)
        gmsh.view.write(view, name, append=True)


def with_data(dataset: vtkDataSet) -> vtkDataSet:
    points = np.array([dataset.GetPoint(k) for k in range(dataset.GetNumberOfPoints())])
    middles = []
    for k in range(dataset.GetNumberOfCells()):
        cell = dataset.GetCell(k)
        middles.append(points[[cell.GetPointId(n) for n in range(cell.GetNumberOfPoints())]].mean(0))
    temperature, middle = numpy_to_vtk(points @ SLOPE, deep=True), numpy_to_vtk(np.float32(middles), deep=True)
    temperature.SetName("temperature")
    middle.SetName("middle")
    middle.SetComponentName(1, "across")
    middle.GetRange(-1)
    left, note = vtkBitArray(), vtkStringArray()
    left.SetName("is left")
    for point in points:
        left.InsertNextValue(int(point[0] == 0))
    note.SetName("note")
    note.InsertNextValue("a unit cube")
    dataset.GetPointData().SetScalars(temperature)
    dataset.GetPointData().AddArray(left)
    dataset.GetCellData().SetVectors(middle)
    dataset.GetFieldData().AddArray(note)
    return dataset


def write_vtk(writer: type, dataset: vtkDataSet, name: str, **settings: int) -> None:
    out = writer()
    out.SetInputData(dataset)
    out.SetFileName(name)
    for key, value in settings.items():
        getattr(out, f"Set{key}")(value)
    out.Write()


def write_vtk_files() -> None:
    image = vtkImageData()
    image.SetExtent(2, 5, 0, 2, 0, 1)
    image.SetSpacing(1 / 3, 1 / 2, 1)
    image.SetOrigin(-2 / 3, 0, 0)
    write_vtk(vtkXMLImageDataWriter, with_data(image), "image.vti")
    write_vtk(vtkDataSetWriter, image, "image.vtk", FileType=2)
    lattice = vtkRectilinearGrid()
    lattice.SetDimensions(4, 3, 2)
    for axis, values in zip("XYZ", [[0, 0.125, 0.5, 1], [0, 0.25, 1], [0, 1.0]], strict=True):
        getattr(lattice, f"Set{axis}Coordinates")(numpy_to_vtk(np.array(values), deep=True))
    write_vtk(vtkDataSetWriter, with_data(lattice), "rectilinear.vtk")

    # A voxel, and a hexahedron above it.
    mesh, points = vtkUnstructuredGrid(), vtkPoints()
    points.SetData(numpy_to_vtk(np.array([[x, y, z] for z in (0, 0.5, 1) for y in (0, 1) for x in (0, 1)]), deep=True))
    mesh.SetPoints(points)
    mesh.InsertNextCell(11, 8, range(8))
    mesh.InsertNextCell(12, 8, [4, 5, 7, 6, 8, 9, 11, 10])
    with_data(mesh)
    xml = vtkXMLUnstructuredGridWriter
    write_vtk(xml, mesh, "text.vtu", DataMode=0)
    write_vtk(xml, mesh, "inline.vtu", DataMode=1, CompressorType=0, ByteOrder=0)
    write_vtk(xml, mesh, "appended.vtu", BlockSize=64)
    write_vtk(xml, mesh, "raw.vtu", EncodeAppendedData=0, CompressorType=0)
    write_vtk(xml, mesh, "raw_zlib.vtu", EncodeAppendedData=0, HeaderType=64, ByteOrder=0, BlockSize=32)
    for version in (42, 51):
        write_vtk(vtkDataSetWriter, mesh, f"text_{version}.vtk", FileVersion=version)
        write_vtk(vtkDataSetWriter, mesh, f"binary_{version}.vtk", FileVersion=version, FileType=2)
    skin = vtkGeometryFilter()
    skin.SetInputData(mesh)
    skin.Update()
    write_vtk(vtkDataSetWriter, skin.GetOutput(), "skin.vtk")


def write_matrices() -> None:
    lower = np.array([[0, 0, 0], [2, 0, 0], [0, -3, 0]])
    diagonal = np.diag([4, 5, 6])
    matrices = {
        "general": (lower + diagonal) / 8,
        "symmetric": lower + lower.T + diagonal,
        "skew": (lower - lower.T) / 8,
        "hermitian": (lower - lower.T) * 1j + diagonal,
    }
    for name, matrix in matrices.items():
        symmetry = name.replace("skew", "skew-symmetric")
        scipy.io.mmwrite(f"{name}_array.mtx", matrix, symmetry=symmetry)
        scipy.io.mmwrite(f"{name}_coordinate.mtx", scipy.sparse.coo_array(matrix), symmetry=symmetry)
    scipy.io.mmwrite("pattern.mtx", scipy.sparse.coo_array(lower), field="pattern")


gmsh.initialize()
gmsh.option.setNumber("General.Terminal", 0)
for version in (2.2, 4.1):
    write_gmsh(f"text_{version * 10:.0f}.msh", version, is_binary=False)
    write_gmsh(f"binary_{version * 10:.0f}.msh", version, is_binary=True)
write_gmsh("partitioned.msh", 4.1, is_binary=True, partitions=2)
write_vtk_files()
write_matrices()
