/* Runs a SavedModel through TensorFlow's C API, as a server does: no Python, and none of our code.
 *
 * Usage: run_saved_model MODEL_FOLDER [OP_LIBRARY], with requests on stdin:
 *   INPUTS OUTPUTS
 *   OPERATION INDEX DTYPE FILE RANK SIZES...   for each input
 *   OPERATION INDEX FILE                       for each output
 * Each request gets one line: "ok" and each output's shape, or "error" and the message. */
#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

enum { kMost = 8 };

static void need(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "run_saved_model: %s\n", what);
  exit(1);
}

static TF_Output read_port(TF_Graph* graph) {
  char name[256];
  TF_Output port;
  need(scanf("%255s %d", name, &port.index) == 2, "expected an operation");
  port.oper = TF_GraphOperationByName(graph, name);
  need(port.oper != NULL, name);
  return port;
}

static TF_Tensor* read_tensor(void) {
  char path[4096];
  int type, rank;
  int64_t sizes[kMost];
  need(scanf("%d %4095s %d", &type, path, &rank) == 3 && rank <= kMost, "expected a tensor");
  size_t bytes = TF_DataTypeSize(type);
  for (int axis = 0; axis < rank; axis++) {
    long size;
    need(scanf("%ld", &size) == 1, "expected a size");
    bytes *= sizes[axis] = size;
  }
  TF_Tensor* tensor = TF_AllocateTensor(type, sizes, rank, bytes);
  FILE* file = fopen(path, "rb");
  need(file && fread(TF_TensorData(tensor), 1, bytes, file) == bytes, path);
  fclose(file);
  return tensor;
}

static void write_tensor(TF_Tensor* tensor, const char* path) {
  FILE* file = fopen(path, "wb");
  need(file != NULL, path);
  fwrite(TF_TensorData(tensor), 1, TF_TensorByteSize(tensor), file);
  fclose(file);
  printf(";");
  for (int axis = 0; axis < TF_NumDims(tensor); axis++) printf(" %ld", (long)TF_Dim(tensor, axis));
}

int main(int argc, char** argv) {
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  const char* tag = "serve";
  need(argc > 1, "expected a model folder");
  if (argc > 2) need(TF_LoadLibrary(argv[2], status) != NULL, TF_Message(status));
  TF_Session* session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1, graph, NULL, status);
  need(session != NULL, TF_Message(status));

  for (int num_inputs, num_outputs; scanf("%d %d", &num_inputs, &num_outputs) == 2;) {
    TF_Output inputs[kMost], outputs[kMost];
    TF_Tensor *values[kMost], *results[kMost];
    char paths[kMost][4096];
    need(num_inputs <= kMost && num_outputs <= kMost, "too many tensors");
    for (int i = 0; i < num_inputs; i++) inputs[i] = read_port(graph), values[i] = read_tensor();
    for (int i = 0; i < num_outputs; i++) {
      outputs[i] = read_port(graph);
      need(scanf("%4095s", paths[i]) == 1, "expected a file");
    }
    TF_SessionRun(session, NULL, inputs, values, num_inputs, outputs, results, num_outputs, NULL, 0, NULL, status);
    if (TF_GetCode(status) == TF_OK) {
      printf("ok");
      for (int i = 0; i < num_outputs; i++) write_tensor(results[i], paths[i]), TF_DeleteTensor(results[i]);
    } else {
      printf("error ");
      for (const char* c = TF_Message(status); *c; c++) putchar(*c == '\n' ? ' ' : *c);
    }
    printf("\n");
    fflush(stdout);
    for (int i = 0; i < num_inputs; i++) TF_DeleteTensor(values[i]);
  }
  return 0;
}
