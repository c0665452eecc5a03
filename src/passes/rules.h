#pragma once

#include "passes/rewriter.h"

/// The rewrites, each in the file of its name. pipeline.cpp has their order.
namespace tenon::passes {

// Clean-up.

/// Gives the readers of an input whose values set shapes those values as extents.
Value* inline_shape_inputs(Rewriter& rewriter, Node& node);
/// Folds what other rules have left with only known inputs.
Value* fold_constants(Rewriter& rewriter, Node& node);
/// Brings views into their normal form, takes a slice of a concatenation from its part, and joins
/// parts that were neighbours.
Value* simplify_views(Rewriter& rewriter, Node& node);
/// Exact identities of scalar operations, and comparisons that the ranges of indices decide.
Value* simplify_algebra(Rewriter& rewriter, Node& node);
/// Drops a batch that a right factor only repeats, and makes an outer product a multiplication.
Value* simplify_matmul(Rewriter& rewriter, Node& node);
/// Computes only once what would be repeated along an axis, and broadcasts afterwards.
Value* sink_broadcasts(Rewriter& rewriter, Node& node);
/// A Gather whose indices rise evenly is a view.
Value* gather_as_view(Rewriter& rewriter, Node& node);
/// Two halves that are slices of one tensor, as in a rotary embedding, are a view with an axis of 2.
Value* concat_as_view(Rewriter& rewriter, Node& node);
/// Computes a Pointwise before a reshape that needs a copy, so that it is that copy.
Value* sink_reshapes(Rewriter& rewriter, Node& node);
/// The same for a Norm that lies before it.
Value* norm_as_copy(Rewriter& rewriter, Node& node);
/// Has a memory, so each sweep needs a new one.
Rule share_common_nodes();

// Patterns.

Value* recognize_gelu(Rewriter& rewriter, Node& node);
Value* recognize_norm(Rewriter& rewriter, Node& node);
/// Normalises the tensor before a widening cast or a flattening reshape, which would cost a copy.
Value* simplify_norm(Rewriter& rewriter, Node& node);
Value* recognize_attention(Rewriter& rewriter, Node& node);
/// Absorbs scales on Q and K, repeated heads, and the zero or causal part of a mask.
Value* simplify_attention(Rewriter& rewriter, Node& node);
/// Spells out attention that the device's kernel cannot take.
Value* decompose_attention(Rewriter& rewriter, Node& node);

// Products.

Value* fold_padding(Rewriter& rewriter, Node& node);
/// A convolution over separate patches of an image is a matrix product.
Value* patches_as_matmul(Rewriter& rewriter, Node& node);
/// With Options::spreads_by_matmul, so is a transposed one whose windows do not overlap.
Value* spread_as_matmul(Rewriter& rewriter, Node& node);
/// A scale or shift per output channel goes into the weights and the bias.
Value* fold_scale_and_shift(Rewriter& rewriter, Node& node);
/// Gives a MatMul the rank that its reader wants.
Value* reshape_matmul(Rewriter& rewriter, Node& node);
Value* fuse_residual(Rewriter& rewriter, Node& node);
/// (x + table) W is x W + table W, where the product can then merge with others of x.
Value* distribute_matmul(Rewriter& rewriter, Node& node);
/// MatMuls of one tensor by several weights become one.
void merge_matmuls(Graph& graph, const Options& options);

// Fusion.

/// Makes uniform operands literals, and takes in a Pointwise that nothing else reads.
Value* fuse_pointwise(Rewriter& rewriter, Node& node);
/// Also recomputes a cheap Pointwise that is broadcast, and stores one that later nodes read as well.
Value* fuse_shared_pointwise(Rewriter& rewriter, Node& node);
/// Applies a Pointwise to each part of a concatenation, where it can fuse with the part's producer.
Value* split_over_concat(Rewriter& rewriter, Node& node);
/// Moves a Pointwise into the tail of the product or Norm that it follows.
Value* fuse_tail(Rewriter& rewriter, Node& node);
/// fuse_tail() for the scales and biases of a quantised product, before a later kernel takes them in and
/// leaves the raw sums to be stored.
Value* fuse_dequantization(Rewriter& rewriter, Node& node);

/// Stores float32 tensors in Options::storage_type where that is safe.
void narrow_storage(Graph& graph, const Options& options);
/// Removes a conversion whose two sides have come to be stored alike, which would hide a cache.
Value* drop_plain_copy(Rewriter& rewriter, Node& node);

/// With Options::folds_norms, removes each Norm that lies between 16-bit MatMuls; see folded_norm.h.
void fold_norms(Graph& graph, const Options& options);

// Doing less.

/// Where only one position of a result is read, such as a class token's, computes only that.
void pick_early(Graph& graph, const Options& options);
/// Rows of one tensor that several copies rearrange, as shifted windows do, are gathered at once.
Value* shuffle_as_gather(Rewriter& rewriter, Node& node);
/// Gathers the rows of a product's input and not of its result, which can then take a residual.
Value* gather_before_product(Rewriter& rewriter, Node& node);
/// With Options::packs_rows, moves the live rows of a padded batch together; see live_rows.h.
void pack_rows(Graph& graph, const Options& options);

// What several rules share.

/// Whether the device's Attention kernel takes heads of this width.
bool fits_attention_kernel(const Options& options, const Value* heads);

}  // namespace tenon::passes
