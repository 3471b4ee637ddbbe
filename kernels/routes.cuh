// One step of a row down a fitted tree.

__device__ inline int next_node(
    const Raw& raw, const Route& route, const i64* levels, const i64* children, i64 row) {
  const i64 key = raw.key(row, route.column);
  if (raw.is_missing(key, route.column)) return route.missing;
  if (!route.set_size) return key <= route.key ? route.left : route.right;
  const i64 place = find(levels, route.set_start, route.set_size, key);
  return levels[place] == key ? int(children[place]) : route.missing;
}
