/* Builds an ONNX model, runs it on the arrays of an .npz file, and prints each output's shape and the
 * context's snapshot. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon_c.h>

static void check(tenon_status status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%s\n", tenon_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: %s MODEL.onnx INPUTS.npz OUTPUTS.npz\n", argv[0]);
    return 2;
  }
  tenon_network* network;
  tenon_engine* engine;
  tenon_context* context;
  check(tenon_network_from_onnx(argv[1], &network));
  check(tenon_build(network, "{\"precision\": \"fp32\"}", NULL, &engine));
  check(tenon_engine_create_context(engine, NULL, &context));

  tenon_tensors *inputs, *outputs;
  check(tenon_load_tensors(argv[2], &inputs));
  check(tenon_context_run(context, tenon_tensors_items(inputs), tenon_tensors_count(inputs), &outputs));
  check(tenon_save_tensors(argv[3], tenon_tensors_items(outputs), tenon_tensors_count(outputs)));
  for (int32_t i = 0; i < tenon_tensors_count(outputs); ++i) {
    const tenon_tensor* output = tenon_tensors_items(outputs) + i;
    printf("%s:", output->name);
    for (int32_t axis = 0; axis < output->rank; ++axis) printf(" %" PRId64, output->shape[axis]);
    printf("\n");
  }

  tenon_report* snapshot;
  check(tenon_context_deployment_snapshot(context, &snapshot));
  printf("%s\n", tenon_report_text(snapshot));

  void* handles[] = {network, engine, context, inputs, outputs, snapshot};
  for (size_t i = 0; i < sizeof handles / sizeof *handles; ++i) tenon_release(handles[i]);
  return 0;
}
