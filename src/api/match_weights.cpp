#include "api/match_weights.h"

#include <algorithm>
#include <deque>

#include "api/values.h"
#include "base/format.h"
#include "onnx/write.h"

namespace tenon::api {
namespace {

using GraphPointer = std::shared_ptr<const onnx::Graph>;

/// Where a tensor comes from: a node's output, an initializer, or else an input of its scope's graph.
struct Source {
  const struct Scope* scope = nullptr;
  std::string_view name;
  const onnx::Node* node = nullptr;
  const Tensor* value = nullptr;
  size_t position = 0;
};

struct Scope {
  Scope(const onnx::Graph& graph, const Scope* outer) : outer(outer) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) add({.name = graph.inputs[i].name, .position = i});
    for (const onnx::Initializer& weight : graph.initializers)
      add({.name = weight.name, .value = &weight.value});
    for (const onnx::Node& node : graph.nodes) {
      for (size_t i = 0; i < node.outputs.size(); ++i)
        add({.name = node.outputs[i], .node = &node, .position = i});
    }
  }

  void add(Source source) {
    source.scope = this;
    if (!source.name.empty()) sources[source.name] = source;
  }

  /// Looks through Identity, which exporters use to share equal weights. Null for an input that is left out.
  const Source* find(std::string_view name) const {
    std::set<const Source*> passed;
    for (const Scope* scope = this; scope != nullptr;) {
      const auto found = scope->sources.find(name);
      if (found == scope->sources.end()) {
        scope = scope->outer;
        continue;
      }
      const onnx::Node* node = found->second.node;
      if (node == nullptr || node->op_type != "Identity" || node->inputs.size() != 1 ||
          !passed.insert(&found->second).second) {
        return &found->second;
      }
      name = node->inputs[0];
    }
    return nullptr;
  }

  const Scope* outer;
  const Scope* twin = nullptr;
  std::map<std::string_view, Source> sources;
};

template <class... Args>
[[noreturn]] void differ(detail::Pattern<Args...> pattern, const Args&... args) {
  fail(Status::invalid_argument, "the new model's graph is not the engine's: {}; build a new engine from it",
       tenon::format(pattern, args...));
}

std::string describe(const Source* source) {
  if (source == nullptr) return "nothing";
  if (source->node != nullptr) return format("{} node '{}'", source->node->op_type, source->node->name);
  return format("{} '{}'", source->value != nullptr ? "constant" : "input", source->name);
}

/// Functions hold no weights, so they are compared whole.
std::string serialized_functions(const onnx::Model& model) {
  onnx::Model functions{.functions = model.functions};
  for (onnx::Function& function : functions.functions) {
    for (onnx::Node& node : function.nodes) node.name.clear();
  }
  return onnx::serialize_model(functions);
}

bool have_same_type(const onnx::ValueInfo& a, const onnx::ValueInfo& b) {
  const auto extent = [](const onnx::Dimension& dimension) {
    return std::max<int64_t>(dimension.extent, -1);
  };
  return a.type == b.type &&
         (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, {}, extent, extent));
}

/// Walks both graphs back from their outputs, in step.
class Matcher {
 public:
  explicit Matcher(const std::set<std::string>& refittable) : refittable_(refittable) {}

  NamedTensors match(const onnx::Graph& ours, const onnx::Graph& theirs) {
    pair_graphs(ours, nullptr, theirs, nullptr);
    while (!pending_.empty()) {
      const auto [a, b] = pending_.front();
      pending_.pop_front();
      compare(a, b);
    }
    // A weight that no output depends on has no position.
    for (const std::string& name : refittable_) {
      const Source* namesake = scopes_[1].find(name);
      const Tensor& old = *scopes_[0].find(name)->value;
      const bool fits =
          namesake != nullptr && namesake->value != nullptr && namesake->value->shape() == old.shape();
      if (fits) weights_.try_emplace(name, *namesake->value);
    }
    return std::move(weights_);
  }

 private:
  void pair(const Source* a, const Source* b) {
    if (seen_.emplace(a, b).second) pending_.emplace_back(a, b);
  }

  void pair_graphs(const onnx::Graph& a, const Scope* outer_a, const onnx::Graph& b, const Scope* outer_b) {
    if (a.inputs.size() != b.inputs.size() || a.outputs.size() != b.outputs.size()) {
      differ("it has {} inputs and {} outputs, not {} and {}", b.inputs.size(), b.outputs.size(),
             a.inputs.size(), a.outputs.size());
    }
    for (size_t i = 0; i < a.inputs.size(); ++i) {
      if (!have_same_type(a.inputs[i], b.inputs[i]))
        differ("input '{}' has another type or shape", b.inputs[i].name);
    }
    Scope& ours = scopes_.emplace_back(a, outer_a);
    const Scope& theirs = scopes_.emplace_back(b, outer_b);
    ours.twin = &theirs;
    for (size_t i = 0; i < a.outputs.size(); ++i)
      pair(ours.find(a.outputs[i].name), theirs.find(b.outputs[i].name));
  }

  void compare(const Source* a, const Source* b) {
    if (a == nullptr && b == nullptr) return;
    if (a != nullptr && b != nullptr && a->position == b->position) {
      if (a->value != nullptr && b->value != nullptr) return compare_constants(*a, *b);
      if (a->node != nullptr && b->node != nullptr && a->node->op_type == b->node->op_type)
        return compare_nodes(*a, *b);
      const auto is_input = [](const Source* source) {
        return source->node == nullptr && source->value == nullptr;
      };
      if (is_input(a) && is_input(b) && a->scope->twin == b->scope) return;
    }
    differ("it has {} where the engine has {}", describe(b), describe(a));
  }

  void compare_constants(const Source& a, const Source& b) {
    const std::string name(a.name);
    if (a.scope->outer != nullptr || !refittable_.contains(name)) {
      if (!are_identical(*a.value, *b.value)) differ("the structural constant '{}' has another value", name);
      return;
    }
    if (a.value->shape() != b.value->shape())
      differ("weight '{}' has shape {}, not {}", b.name, b.value->shape(), a.value->shape());
    const auto [matched, is_new] = weights_.try_emplace(name, *b.value);
    if (!is_new && !are_identical(matched->second, *b.value)) {
      differ(
          "the engine uses weight '{}' in several places where it has different values, such as '{}' (an "
          "exporter merges equal weights)",
          name, b.name);
    }
  }

  void compare_nodes(const Source& ours, const Source& theirs) {
    const onnx::Node& a = *ours.node;
    const onnx::Node& b = *theirs.node;
    if (!seen_nodes_.emplace(&a, &b).second) return;
    const auto are_equal = [&]<class A, class B>(const A& x, const B& y) {
      if constexpr (!std::is_same_v<A, B> || std::is_same_v<A, onnx::AttributeReference>) {
        return false;
      } else if constexpr (std::is_same_v<A, Tensor>) {
        return are_identical(x, y);
      } else if constexpr (std::is_same_v<A, GraphPointer>) {
        pair_graphs(*x, ours.scope, *y, theirs.scope);
        return true;
      } else {
        return x == y;
      }
    };
    if (a.domain != b.domain || a.overload != b.overload || a.inputs.size() != b.inputs.size() ||
        a.outputs.size() != b.outputs.size() || a.attributes.size() != b.attributes.size()) {
      differ("{} has other inputs, outputs or attributes than the engine's", describe(&theirs));
    }
    for (const auto& [name, value] : a.attributes) {
      const auto other = b.attributes.find(name);
      if (other == b.attributes.end() || !std::visit(are_equal, value, other->second)) {
        differ("attribute '{}' of {} has another value", name, describe(&theirs));
      }
    }
    for (size_t i = 0; i < a.inputs.size(); ++i)
      pair(ours.scope->find(a.inputs[i]), theirs.scope->find(b.inputs[i]));
  }

  const std::set<std::string>& refittable_;
  std::deque<Scope> scopes_;
  std::deque<std::pair<const Source*, const Source*>> pending_;
  std::set<std::pair<const Source*, const Source*>> seen_;
  std::set<std::pair<const onnx::Node*, const onnx::Node*>> seen_nodes_;
  NamedTensors weights_;
};

}  // namespace

NamedTensors match_weights(const onnx::Model& model, const std::set<std::string>& refittable,
                           const onnx::Model& other) {
  for (const auto& [domain, version] : model.opsets) {
    const auto found = other.opsets.find(domain);
    if (found != other.opsets.end() && found->second != version)
      differ("it has operator set {}, not {}", found->second, version);
  }
  if (serialized_functions(model) != serialized_functions(other)) differ("its functions differ");
  return Matcher(refittable).match(model.graph, other.graph);
}

}  // namespace tenon::api
