#include "onnx/read.h"

#include <filesystem>
#include <random>

#include "base/os.h"
#include "onnx/import.h"
#include "onnx/models.h"
#include "onnx/write.h"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

Bytes bytes_of(const std::string& text) { return {std::as_bytes(std::span(text)), nullptr}; }

std::string blob_of(const SplitModel& split) {
  std::string blob(split.blob_size, '\0');
  for (const auto& [offset, value] : split.entries) {
    blob.replace(offset, value.byte_size(), static_cast<const char*>(value.data()), value.byte_size());
  }
  return blob;
}

Model weighted_model() {
  Model model = model_of({input("x", {100})}, {node("Add", {"x", "w"}, {"y"})});
  model.graph.initializers = {{"w", Tensor::of({100}, std::vector<float>(100, 3))}};
  return model;
}

class ModelFiles : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(root_ / "model"); }
  void TearDown() override { fs::remove_all(root_); }

  std::string write(const std::string& name, std::string_view content) const {
    os::write_file(root_ / name, content);
    return root_ / name;
  }
  /// Writes weighted_model() with its weight at `location`, which has the five letters of a split model's.
  std::string write_external(const std::string& name, const std::string& location) const {
    std::string proto = split_model(weighted_model()).proto;
    return write(name, proto.replace(proto.find("#blob"), location.size(), location));
  }

  const std::string weights_ = blob_of(split_model(weighted_model()));
  const fs::path root_ = fs::temp_directory_path() / format("tenon é {}", std::random_device()());
};

TEST_F(ModelFiles, EachKindOfBadFileHasItsOwnMessage) {
  const std::string whole = serialize_model(weighted_model());
  expect_error([&] { read_model(root_ / "absent.onnx"); }, Status::not_found, {"absent.onnx"});
  const std::pair<std::string, std::string_view> files[] = {
      {"", "is empty"},
      {whole.substr(0, whole.size() / 2), "is truncated"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"},
      {"<!DOCTYPE html><html></html>", "not an ONNX model"},
      {"PK\x03\x04 a checkpoint", "not an ONNX model"}};
  for (const auto& file : files) {
    expect_error([&] { read_model(write("bad.onnx", file.first)); }, Status::invalid_argument,
                 {"bad.onnx", file.second});
  }
}

TEST_F(ModelFiles, ExternalDataIsFoundBesideTheModelAndMustBeWhole) {
  const std::string path = write_external("model/m.onnx", "w.bin");
  expect_error([&] { read_model(path); }, Status::not_found, {"'w'", "w.bin"});
  write("model/w.bin", weights_);
  EXPECT_EQ(read_model(path).graph.initializers.at(0).value.values<float>()[99], 3);
  write("model/w.bin", weights_.substr(0, 399));
  expect_error([&] { read_model(path); }, Status::invalid_argument, {"'w'", "w.bin", "400", "399"});
}

TEST_F(ModelFiles, ExternalDataStaysInsideTheFolder) {
  write("ww", weights_);
  fs::create_symlink("../ww", root_ / "model/w.bin");
  for (const char* location : {"../ww", "w.bin", "/wwww"}) {
    expect_error([&] { read_model(write_external("model/m.onnx", location)); }, Status::invalid_argument,
                 {"outside the model's folder"});
  }
}

TEST_F(ModelFiles, ModelAndDataMayBothLinkIntoAFolderOfBlobs) {
  fs::create_directory(root_ / "blobs");
  write_external("blobs/1", "w.bin");
  write("blobs/2", weights_);
  fs::create_symlink("../blobs/1", root_ / "model/m.onnx");
  fs::create_symlink("../blobs/2", root_ / "model/w.bin");
  EXPECT_EQ(read_model(root_ / "model/m.onnx").graph.initializers.at(0).value.values<float>()[0], 3);
}

TEST_F(ModelFiles, EitherMayLieInTheStoreThatAHuggingFaceCacheShares) {
  for (const char* folder : {"blobs/aa", "blobs/bb", "models--m/blobs", "models--m/snapshots/1"})
    fs::create_directories(root_ / folder);
  const fs::path blobs = root_ / "models--m/blobs";
  const fs::path path = root_ / "models--m/snapshots/1/m.onnx";
  write_external("blobs/aa/1", "w.bin");
  write("blobs/bb/2", weights_);
  fs::create_symlink("../../blobs/aa/1", blobs / "1");
  fs::create_symlink("../../blobs/bb/2", blobs / "2");
  fs::create_symlink("../../blobs/1", path);
  fs::create_symlink("../../blobs/2", path.parent_path() / "w.bin");
  expect_error([&] { read_model(path); }, Status::invalid_argument, {"outside the model's folder"});

  write("blobs/.huggingface-shared-blobs", "1\n");
  EXPECT_EQ(read_model(path).graph.initializers.at(0).value.values<float>()[0], 3);
  fs::remove(blobs / "2");
  fs::copy_file(root_ / "blobs/bb/2", blobs / "2");
  EXPECT_EQ(read_model(path).graph.initializers.at(0).value.values<float>()[0], 3);
}

TEST_F(ModelFiles, ATensorFileKeepsItsNameShapeAndValues) {
  const Initializer read =
      read_tensor(write("t.pb", serialize_tensor("t", Tensor::of<int16_t>({2, 1}, {-7, 9}))));
  EXPECT_EQ(read.name, "t");
  EXPECT_EQ(read.value.shape(), (Dims{2, 1}));
  EXPECT_EQ(read.value.values<int16_t>()[0], -7);
}

TEST(Read, WritingAndReadingChangesNothing) {
  for (const char* folder : {"tests/data/models", "tests/data/cases"}) {
    for (const fs::path& path : fs::directory_iterator(folder)) {
      const Model model = read_model(path / "model.onnx");
      const std::string bytes = serialize_model(model);
      const SplitModel split = split_model(parse_model(bytes_of(bytes)));
      const Model again = parse_split_model(bytes_of(split.proto), bytes_of(blob_of(split)));
      EXPECT_TRUE(serialize_model(again) == bytes) << path;
      EXPECT_TRUE(to_string(import_model(again).graph) == to_string(import_model(model).graph)) << path;
    }
  }
}

TEST(Read, AlignedWeightsAreNotCopiedAndStrippedOnesKeepTheirShape) {
  const SplitModel split = split_model(weighted_model());
  const auto blob = std::make_shared<std::string>(blob_of(split));
  const Model mapped = parse_split_model(bytes_of(split.proto), {bytes_of(*blob).data, blob});
  EXPECT_EQ(mapped.graph.initializers.at(0).value.data(), blob->data());

  const SplitModel stripped = split_model(weighted_model(), {"w"});
  EXPECT_EQ(stripped.blob_size, 0);
  const Initializer weight = parse_split_model(bytes_of(stripped.proto), {}).graph.initializers.at(0);
  EXPECT_TRUE(weight.is_stripped);
  EXPECT_EQ(weight.value.shape(), Dims{100});
}

TEST(Read, NodesGetUniqueNames) {
  Model model = model_of({input("x", {1})}, std::vector(4, node("Relu", {"x"}, {"y"})));
  const std::string names[] = {"", "Relu_0", "same", "same"};
  for (int i = 0; i < 4; ++i) model.graph.nodes[i].name = names[i];
  std::vector<std::string> found;
  model = parse_model(bytes_of(serialize_model(model)));
  for (const Node& each : model.graph.nodes) found.push_back(each.name);
  EXPECT_EQ(join(found), "Relu_1, Relu_0, same, same_0");
}

TEST(Read, DamagedModelsAreRefusedOrImported) {
  std::mt19937 random(1);
  int refused = 0;
  for (const fs::path& path : fs::directory_iterator("tests/data/cases")) {
    const std::string whole = serialize_model(read_model(path / "model.onnx"));
    for (int turn = 0; turn < 200; ++turn) {
      std::string bytes = whole;
      bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        ir::verify(import_model(parse_model(bytes_of(bytes))).graph);
      } catch (const Error& error) {
        EXPECT_TRUE(error.status() == Status::invalid_argument || error.status() == Status::not_supported)
            << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace tenon::onnx
