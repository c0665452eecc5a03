#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace tenon::passes {

struct CausalMask {
  Extent offset;          ///< As in Attention::causal_offset.
  Value* rest = nullptr;  ///< What is left of the mask, if anything.
};

/// Splits an additive mask [B, H, S, T], where that changes no result: not even that of a row whose keys are
/// all masked, which a finite fill spreads over every key, the later ones too.
std::optional<CausalMask> split_causal_mask(Rewriter& rewriter, Value* mask);

}  // namespace tenon::passes
