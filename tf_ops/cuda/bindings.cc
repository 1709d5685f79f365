// GPU kernels for the geometry ops that bindings/ defines. Only TensorFlow's C++ API gives an op its CUDA stream, so
// this library works only with the TensorFlow that it was built against.
#include "geometry.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "xla/stream_executor/stream.h"

namespace pointasnl {
namespace {

namespace tf = tensorflow;

// Reads inputs and makes outputs in order. Python has checked that coordinates are finite.
class Call {
 public:
  explicit Call(tf::OpKernelContext* context) : context_(context) {}

  Clouds clouds(const char* name) {
    const tf::Tensor& tensor = context_->input(inputs_++);
    const bool fits = tensor.dims() == 3 && tensor.dim_size(2) == 3 && tensor.dim_size(1) <= INT32_MAX &&
                      (batch_ < 0 || tensor.dim_size(0) == batch_);
    if (!fits) throw absl::InvalidArgumentError(std::string(name) + " must have shape (batch, points, 3)");
    batch_ = tensor.dim_size(0);
    return {tensor.flat<float>().data(), batch_, tensor.dim_size(1)};
  }

  template <class T = int32_t>
  T scalar(const char* name) {
    const tf::Tensor& tensor = context_->input(inputs_++);
    if (tensor.dims() != 0 || !(tensor.scalar<T>()() >= 0)) {
      throw absl::InvalidArgumentError(std::string(name) + " must be a scalar that is not negative");
    }
    return tensor.scalar<T>()();
  }

  template <class T = int32_t>
  T* output(std::initializer_list<int64_t> sizes) {
    tf::TensorShape shape;
    tf::Tensor* tensor = nullptr;
    check(tf::TensorShape::BuildTensorShape(sizes, &shape));
    check(context_->allocate_output(outputs_++, shape, &tensor));
    return tensor->flat<T>().data();
  }

  float* scratch(int64_t size) {
    check(context_->allocate_temp(tf::DT_FLOAT, tf::TensorShape({size}), &scratch_));
    return scratch_.flat<float>().data();
  }

  void* stream() const { return context_->op_device_context()->stream()->platform_specific_handle().stream; }

 private:
  static void check(const absl::Status& status) {
    if (!status.ok()) throw status;
  }

  tf::OpKernelContext* context_;
  tf::Tensor scratch_;
  int inputs_ = 0, outputs_ = 0;
  Index batch_ = -1;
};

cuda::Error sample(Call& call) {
  const Clouds points = call.clouds("points");
  const Index count = call.scalar("num_samples");
  if (points.count == 0 && points.batch * count > 0)
    throw absl::InvalidArgumentError("points must not be an empty cloud");
  return cuda::farthest_point_sample(call.stream(), points, count, call.scratch(points.batch * points.count),
                                     call.output({points.batch, count}));
}

cuda::Error find_nearest(Call& call) {
  const Clouds points = call.clouds("points"), queries = call.clouds("queries");
  const Index k = call.scalar("k");
  float* distances = call.output<float>({points.batch, queries.count, k});
  return cuda::knn(call.stream(), points, queries, k, distances, call.output({points.batch, queries.count, k}));
}

cuda::Error find_in_ball(Call& call) {
  const Clouds points = call.clouds("points"), queries = call.clouds("queries");
  const float radius = call.scalar<float>("radius");
  const Index k = call.scalar("k");
  return cuda::ball_query(call.stream(), points, queries, radius, k, call.output({points.batch, queries.count, k}));
}

cuda::Error find_by_direction(Call& call) {
  const Clouds points = call.clouds("points");
  const float radius = call.scalar<float>("radius");
  const Index per_bin = call.scalar("per_bin"), up_axis = call.scalar("up_axis");
  return cuda::directional_neighbors(call.stream(), points, radius, per_bin, up_axis % 3,
                                     call.output({points.batch, points.count, kDirections * per_bin}));
}

template <cuda::Error (*body)(Call&)>
class Kernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(tf::OpKernelContext* context) override {
    Call call(context);
    try {
      if (cuda::Error error = body(call)) context->SetStatus(absl::InternalError(error));
    } catch (const absl::Status& status) {
      context->SetStatus(status);
    }
  }
};

using tf::DEVICE_GPU;
REGISTER_KERNEL_BUILDER(Name("PointasnlFarthestPointSample").Device(DEVICE_GPU).HostMemory("num_samples"),
                        Kernel<sample>);
REGISTER_KERNEL_BUILDER(Name("PointasnlKnn").Device(DEVICE_GPU).HostMemory("k"), Kernel<find_nearest>);
REGISTER_KERNEL_BUILDER(Name("PointasnlBallQuery").Device(DEVICE_GPU).HostMemory("radius").HostMemory("k"),
                        Kernel<find_in_ball>);
REGISTER_KERNEL_BUILDER(Name("PointasnlDirectionalNeighbors")
                            .Device(DEVICE_GPU)
                            .HostMemory("radius")
                            .HostMemory("per_bin")
                            .HostMemory("up_axis"),
                        Kernel<find_by_direction>);

}  // namespace
}  // namespace pointasnl
