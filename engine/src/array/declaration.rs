//! Struct and enum types, written back as kernel text.

use weft_kernels::{Enum, Struct, Type};

/// Declares the structs and enums among these types and their parts.
pub(super) fn declare(mut pending: Vec<&Type>) -> String {
    let mut structs: Vec<Vec<&Struct>> = Vec::new();
    let mut enums: Vec<&Enum> = Vec::new();
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Fixed(element, _) => pending.push(element),
            Type::Enum(definition) if !enums.contains(&&**definition) => enums.push(definition),
            Type::Struct(record) => {
                match structs.iter_mut().find(|instances| instances[0].name == record.name) {
                    Some(instances) if instances.contains(&&**record) => continue,
                    Some(instances) => instances.push(record),
                    None => structs.push(vec![record]),
                }
                pending.extend(ty.field_types().chain(&record.arguments));
            }
            _ => {}
        }
    }
    structs.iter().map(|instances| declaration(instances)).chain(enums.into_iter().map(enum_declaration)).collect()
}

fn enum_declaration(definition: &Enum) -> String {
    let variants = joined(definition.variants().iter().map(|(name, value)| format!("{name} = {value}")));
    format!("#[repr({})] enum {} {{ {variants} }}\n", definition.scalar, definition.name)
}

fn declaration(instances: &[&Struct]) -> String {
    let Struct { name, arguments, fields } = instances[0];
    let is_tuple = fields.first().is_some_and(|(name, _)| name == "0");
    let params = arguments.iter().enumerate().map(|(at, argument)| match argument {
        Type::Const(_) => format!("const P{at}: usize"),
        _ => format!("P{at}"),
    });
    let fields = fields.iter().enumerate().map(|(at, (name, _))| {
        let types: Vec<Type> = instances.iter().filter_map(|it| Some(it.fields.get(at)?.1.clone())).collect();
        if is_tuple { spell(&types, instances) } else { format!("{name}: {}", spell(&types, instances)) }
    });
    let name = if arguments.is_empty() { name.clone() } else { format!("{name}<{}>", joined(params)) };
    let fields = joined(fields);
    if is_tuple { format!("struct {name}({fields});\n") } else { format!("struct {name} {{ {fields} }}\n") }
}

/// One type expression, in terms of the struct's generic parameters, that gives `types[i]` for each instance `i`.
fn spell(types: &[Type], instances: &[&Struct]) -> String {
    if types.iter().all(|ty| *ty == types[0]) {
        return types[0].to_string();
    }
    let is_argument = |&at: &usize| types.iter().zip(instances).all(|(ty, it)| it.arguments.get(at) == Some(ty));
    if let Some(at) = (0..instances[0].arguments.len()).find(is_argument) {
        return format!("P{at}");
    }
    let part = |at: usize| {
        let types: Vec<Type> = types.iter().filter_map(|ty| parts(ty).get(at).cloned()).collect();
        spell(&types, instances)
    };
    let parts = || joined((0..parts(&types[0]).len()).map(part));
    match &types[0] {
        Type::Fixed(..) => format!("[{}; {}]", part(0), part(1)),
        Type::Vector(..) => format!("Vector<{}>", parts()),
        Type::Matrix(..) => format!("Matrix<{}>", parts()),
        Type::Complex(_) => format!("std::Complex<{}>", parts()),
        Type::Struct(record) => format!("{}<{}>", record.name, parts()),
        other => other.to_string(),
    }
}

/// The generic arguments in a type's name.
fn parts(ty: &Type) -> Vec<Type> {
    let size = |len: &u32| Type::Const(i64::from(*len));
    match ty {
        Type::Fixed(element, len) => vec![Type::clone(element), size(len)],
        Type::Vector(scalar, len) => vec![Type::Scalar(*scalar), size(len)],
        Type::Matrix(scalar, rows, columns) => vec![Type::Scalar(*scalar), size(rows), size(columns)],
        Type::Complex(scalar) => vec![Type::Scalar(*scalar)],
        Type::Struct(record) => record.arguments.clone(),
        _ => Vec::new(),
    }
}

fn joined(texts: impl Iterator<Item = String>) -> String {
    texts.collect::<Vec<_>>().join(", ")
}
