// Each reduction's identity and combining step.

template <class T>
INLINE T largest_value() {
  if constexpr (kSame<T, float> || kSame<T, double>) {
    return T(infinity());
  } else {
    return scalar::convert<T>(infinity());
  }
}

template <class T>
INLINE T smallest_value() {
  if constexpr (kSame<T, bool>) {
    return false;
  } else {
    return scalar::convert<T>(-infinity());
  }
}

struct Sum {
  template <class T>
  static INLINE T identity() {
    return T(0);
  }
  template <class T>
  static INLINE T combine(T a, T b) {
    return a + b;
  }
};

struct Mean : Sum {};

struct Product {
  template <class T>
  static INLINE T identity() {
    return T(1);
  }
  template <class T>
  static INLINE T combine(T a, T b) {
    return a * b;
  }
};

struct Min {
  template <class T>
  static INLINE T identity() {
    return largest_value<T>();
  }
  template <class T>
  static INLINE T combine(T a, T b) {
    return scalar::min(a, b);
  }
};

struct Max {
  template <class T>
  static INLINE T identity() {
    return smallest_value<T>();
  }
  template <class T>
  static INLINE T combine(T a, T b) {
    return scalar::max(a, b);
  }
};

// What a reduction of `count` elements gives, from their combination.
template <class Kind, class T, class Count>
INLINE T reduced(T combined, Count count) {
  if constexpr (kSame<Kind, Mean>) {
    return scalar::div(combined, T(count));
  } else {
    return combined;
  }
}
