#!/bin/sh
# Fills corpus/ with a folder for each target, from the repository's own scenes and test files.
set -eu
cd "$(dirname "$0")"
for target in fuzz_targets/*.rs; do
    mkdir -p "corpus/$(basename "$target" .rs)"
done

cp ../../scenes/*.rs corpus/kernels
grep -l '#\[procedure\]' ../../scenes/*.rs ../acceptance/*/*.rs | while read -r file; do
    cp "$file" corpus/procedures
done
split -l 1 expressions.txt corpus/expressions/
for file in ../conformance/*/*.toml ../acceptance/procedures/*.toml ../acceptance/derivatives/*.toml; do
    cp "$file" "corpus/scenes/$(basename "$(dirname "$file")")_$(basename "$file")"
done
printf '\n---\n' | cat ../acceptance/procedures/variant.toml - ../acceptance/procedures/base.toml > corpus/extends/variant
cp ../meshes/*.msh corpus/gmsh
cp ../meshes/*.vtk ../meshes/*.vtu ../meshes/*.vti corpus/vtk
cp ../meshes/*.mtx corpus/matrix_market
