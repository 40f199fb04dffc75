struct Item {
    position: vec3f,
    size: f32,
    colour: vec3f,
    turn: f32,
}

@group(0) @binding(0) var<uniform> clip_from_world: mat4x4f;
@group(0) @binding(1) var<storage, read> items: array<Item>;  // by id

struct Point {
    @builtin(position) clip: vec4f,
    @location(0) world: vec3f,
    @location(1) colour: vec3f,
}

@vertex
fn place_mesh(@location(0) id: u32, @location(1) position: vec3f) -> Point {
    let world = items[id].position + position;
    return Point(clip_from_world * vec4(world, 1.0), world, items[id].colour);
}

// Three triangles that narrow and bend, within 0.3 of the blade's size from its root.
@vertex
fn place_blade(@location(0) id: u32, @builtin(vertex_index) index: u32) -> Point {
    let item = items[id];
    let corner = index / 3u + index % 3u;
    let rise = f32(corner / 2u) / 2.0;
    let along = vec2(cos(item.turn), sin(item.turn));
    let aside = (f32(corner % 2u) - 0.5) * 0.14 * (1.0 - rise) * vec2(-along.y, along.x);
    let world = item.position + item.size * vec3(0.29 * rise * rise * along + aside, rise);
    return Point(clip_from_world * vec4(world, 1.0), world, item.colour * (0.55 + 0.75 * rise));
}

fn hazy(colour: vec3f, point: Point) -> vec4f {
    return vec4(mix(vec3(0.62, 0.76, 0.9), colour, exp(-0.002 / point.clip.w)), 1.0);
}

@fragment
fn shade_mesh(point: Point) -> @location(0) vec4f {
    let normal = normalize(cross(dpdy(point.world), dpdx(point.world)));
    return hazy(point.colour * (0.7 + 0.35 * dot(normal, vec3(-0.5, -0.35, 0.8))), point);
}

@fragment
fn shade_blade(point: Point) -> @location(0) vec4f {
    return hazy(point.colour, point);
}
