struct Record {
    operation: u32,
    mark: u32,
    first_operand: u32,
    second_operand: u32,
    words: array<vec4<u32>, STORED_VECTORS>,
}
@group(0) @binding(0) var<uniform> record: Record;
@group(0) @binding(2) var<storage, read_write> first: array<u32>;
@group(0) @binding(3) var<storage, read_write> second: array<u32>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let operation = record.operation;
    let word = id.x;
    if operation == WRITE || operation == STORE || operation == SWAP {
        if word >= record.first_operand || (operation != WRITE && status.failed != 0u) { return; }
        if operation == SWAP {
            let kept = first[word];
            first[word] = second[word];
            second[word] = kept;
        } else {
            first[word] = record.words[word / 4u][word % 4u];
        }
        return;
    }
    if word != 0u { return; }
    let mark = status.failed;
    if operation == SEAL {
        if status.completed == record.first_operand { status.completed = record.second_operand; }
    } else if operation == SKIP_UNLESS {
        if mark == 0u && (first[0] & 1u) != record.first_operand { status.failed = record.mark; }
    } else if mark == record.mark || (operation == RESUME_ANY && mark >= record.mark) {
        status.failed = 0u;
    } else if mark == 0u && operation == INVERT {
        status.failed = record.mark;
    }
}
