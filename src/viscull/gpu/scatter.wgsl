// Puts changed records in their places, so that one upload serves any number of them.

@group(0) @binding(0) var<storage, read> places: array<u32>;
@group(0) @binding(1) var<storage, read> changed: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> records: array<vec4u>;

@compute @workgroup_size(64)
fn scatter(@builtin(global_invocation_id) at: vec3u) {
    if at.x >= arrayLength(&places) {
        return;
    }
    let size = arrayLength(&changed) / arrayLength(&places);
    for (var part = 0u; part < size; part++) {
        records[places[at.x] * size + part] = changed[at.x * size + part];
    }
}
