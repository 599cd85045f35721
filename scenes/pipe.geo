// A quarter of a slice of thick pipe, in quadratic tetrahedra. The wall has n layers, thinner towards the bore:
//   gmsh pipe.geo -3 -setnumber n 2 -o pipe_coarse.msh
//   gmsh pipe.geo -3 -setnumber n 4 -o pipe_fine.msh
DefineConstant[n = 2];

Point(1) = {0, 0, 0};
Point(2) = {1, 0, 0};
Point(3) = {2, 0, 0};
Point(4) = {0, 2, 0};
Point(5) = {0, 1, 0};
Line(1) = {2, 3};
Circle(2) = {3, 1, 4};
Line(3) = {4, 5};
Circle(4) = {5, 1, 2};
Curve Loop(1) = {1:4};
Plane Surface(1) = {1};
Transfinite Curve{1, -3} = n + 1 Using Progression 2^(1 / n);
Transfinite Curve{2, 4} = 2 * n + 1;
Transfinite Surface{1};
slice[] = Extrude {0, 0, 0.5} { Surface{1}; Layers{n / 2}; };

Physical Volume("wall") = {slice[1]};
Physical Surface("bore") = {slice[5]};
Mesh.ElementOrder = 2;
Mesh.Binary = 1;
