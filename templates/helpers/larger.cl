static inline ${type} ${name}(${type} left, ${type} right) {
  return left > right ? left : right;
}
