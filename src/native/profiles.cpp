#include "native/profiles.h"

#include <algorithm>
#include <cmath>

namespace tenon::native {
namespace {

constexpr int64_t kTypicalLength = 128;
constexpr int64_t kTypicalImageSide = 224;
constexpr int64_t kLargerBatch = 16;
constexpr int64_t kTypicalValue = 8;  // Of a shape input, or a size that follows the data.

int64_t within_bounds(const Plan& plan, size_t symbol, int64_t value) {
  const ir::Range& bounds = (*plan.graph->symbols)[symbol].bounds;
  return std::max(bounds.min, std::min(value, bounds.max));
}

/// Sets every symbol that is not given.
void guess(const Plan& plan, int64_t batch, Point& point) {
  Symbols guesses(point.symbols.size(), kTypicalValue);
  for (const Arrival& input : plan.inputs) {
    const ir::Shape& shape = input.shape.shape;
    const bool is_image = shape.size() == 4 && !shape[2].constant() && !shape[3].constant();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int symbol = input.shape.defined_symbols[axis];
      if (symbol < 0) continue;
      guesses[symbol] = axis == 0 ? batch : !is_image ? kTypicalLength : axis == 1 ? 3 : kTypicalImageSide;
    }
  }
  for (size_t symbol = 0; symbol < guesses.size(); ++symbol) {
    if (!point.is_given[symbol]) point.symbols[symbol] = within_bounds(plan, symbol, guesses[symbol]);
  }
}

bool holds(const ir::Requirement* requirement, const Symbols& symbols) {
  try {
    return requirement->condition.evaluate(symbols) != 0;
  } catch (const Error&) {
    return false;  // A guess may overflow.
  }
}

/// Looks for nearby values of the free symbols at which fewer requirements fail.
class Repairer {
 public:
  explicit Repairer(const Plan& plan) : plan_(plan) {
    for (const Segment& segment : plan.segments) {
      requirements_.insert(requirements_.end(), segment.requirements.begin(), segment.requirements.end());
    }
  }

  /// Whether a run could then start.
  bool repair(Point& point) const {
    for (const ir::Requirement* requirement : requirements_) {
      for (const int symbol : requirement->condition.symbols()) {
        if (!point.is_given[symbol] && !holds(requirement, point.symbols))
          move(symbol, requirement, point.symbols);
      }
    }
    return failure_count(plan_.segments.front().requirements, point.symbols) == 0;
  }

 private:
  static int64_t failure_count(const std::vector<const ir::Requirement*>& requirements,
                               const Symbols& symbols) {
    return std::ranges::count_if(requirements,
                                 [&](const auto* requirement) { return !holds(requirement, symbols); });
  }

  void move(int symbol, const ir::Requirement* failing, Symbols& symbols) const {
    constexpr int64_t kReach = 1024;
    constexpr int kMostTrials = 8;
    const int64_t start = symbols[symbol];
    const int64_t failures = failure_count(requirements_, symbols);
    int trials = 0;
    for (int64_t distance = 1; distance <= kReach && trials < kMostTrials; ++distance) {
      for (const int64_t value : {start + distance, start - distance}) {
        symbols[symbol] = value;
        if (value < 1 || value != within_bounds(plan_, symbol, value) || !holds(failing, symbols)) continue;
        if (failure_count(requirements_, symbols) < failures) return;
        ++trials;
      }
    }
    symbols[symbol] = start;
  }

  const Plan& plan_;
  std::vector<const ir::Requirement*> requirements_;
};

Point unconstrained(const Plan& plan) {
  const size_t count = plan.graph->symbols->size();
  Point point{Symbols(count), std::vector<bool>(count)};
  for (const CachePair& cache : plan.caches) point.is_given[cache.capacity_symbol] = true;
  return point;
}

Point between(const Plan& plan, const Point& low, const Point& high, double fraction) {
  Point point = unconstrained(plan);
  for (size_t i = 0; i < point.symbols.size(); ++i) {
    const auto from = static_cast<double>(std::max<int64_t>(low.symbols[i], 1));
    const auto to = static_cast<double>(high.symbols[i]);
    point.is_given[i] = low.is_given[i] && low.symbols[i] == high.symbols[i];
    point.symbols[i] = to <= from ? high.symbols[i] : std::llround(from * std::pow(to / from, fraction));
  }
  return point;
}

}  // namespace

Point point_at(const Plan& plan, const Profile& profile, Corner corner) {
  Point point = unconstrained(plan);
  guess(plan, 1, point);
  for (size_t index = 0; index < plan.inputs.size(); ++index) {
    const ir::Port& port = plan.graph->inputs[index];
    const auto shape = profile.shapes.find(port.name);
    const auto values = profile.values.find(port.name);
    const std::optional<Dims> dims =
        shape == profile.shapes.end() ? ir::constant_dims(port.shape) : shape->second.*corner;
    if (!dims || (!port.value_symbols.empty() && values == profile.values.end())) {
      point.is_complete = false;
      continue;
    }
    // An extent that it shares with an input that the profile leaves out is defined here instead.
    for (size_t axis = 0; axis < std::min(dims->size(), port.shape.size()); ++axis) {
      const std::optional<int> symbol = port.shape[axis].symbol_id();
      if (!symbol || point.is_given[*symbol]) continue;
      point.symbols[*symbol] = (*dims)[axis];
      point.is_given[*symbol] = true;
    }
    adopt_input(plan, index, {*dims, port.value_symbols.empty() ? Dims() : values->second.*corner},
                point.symbols);
    for (const int symbol : port.value_symbols) point.is_given[symbol] = true;
  }
  for (const ir::Requirement* requirement : plan.segments.front().requirements) {
    const auto is_given = [&](int symbol) { return point.is_given[symbol]; };
    if (std::ranges::all_of(requirement->condition.symbols(), is_given))
      check_requirements({&requirement, 1}, point.symbols);
  }
  return point;
}

std::vector<Symbols> tuning_points(const Plan& plan, std::span<const Profile> profiles) {
  const Repairer repairer(plan);
  std::vector<Symbols> points;
  const auto add = [&](Point point, bool is_wanted_anyway = false) {
    if ((repairer.repair(point) || is_wanted_anyway) && std::ranges::count(points, point.symbols) == 0) {
      points.push_back(std::move(point.symbols));
    }
  };
  for (const Profile& profile : profiles) add(point_at(plan, profile, &ShapeRange::opt), true);
  for (const Profile& profile : profiles) {
    Point larger = point_at(plan, profile, &ShapeRange::opt);
    guess(plan, kLargerBatch, larger);
    add(larger);
    try {
      const Point low = point_at(plan, profile, &ShapeRange::min);
      const Point high = point_at(plan, profile, &ShapeRange::max);
      for (const Point& point :
           {low, high, between(plan, low, high, 1.0 / 3), between(plan, low, high, 2.0 / 3)})
        add(point);
    } catch (const Error&) {
      continue;  // Only the opt shapes have to fit together.
    }
  }
  return points;
}

}  // namespace tenon::native
