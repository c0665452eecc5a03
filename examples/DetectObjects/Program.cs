// Draws boxes on raw RGB video, from standard input to standard output, and lists them on standard error.
// The detector has YOLOv8's layout: [1, 3, 640, 640] in; [1, 4 + classes, anchors] out, with centres and sizes first.
// Three engines share one stream, and a frame goes to the device as bytes.
using Tenon;

const int Side = 640, MostBoxes = 100;
if (args.Length != 3 || !int.TryParse(args[1], out int width) || !int.TryParse(args[2], out int height)
    || Math.Min(width, height) < 1)
{
    Console.Error.WriteLine("usage: DetectObjects DETECTOR.onnx WIDTH HEIGHT < in.rgb > out.rgb");
    return 2;
}
double scale = (double)Side / Math.Max(width, height);

using Network model = Network.FromOnnx(args[0]);
using Engine detector = Engine.Build(model, new() { Precision = Precision.Fp16 });
using Device device = detector.OpenDevice();
using DeviceStream stream = device.CreateStream();

var frame = new byte[height * width * 3];
TensorView pixels = device.Upload(Tensor.Of(frame, 1, height, width, 3));
using Context letterbox = Start(Letterbox(), "frame", pixels);
using Context detect = detector.CreateContext();
detect.Bind(model.Inputs[0].Name, BindOutput(letterbox, "image"));
TensorView predictions = BindOutput(detect, model.Outputs[0].Name);
using Context suppress = Start(Suppression([.. predictions.Shape]), "predictions", predictions);
// The number of boxes follows the data, so the buffer is sized for the most.
using DeviceBuffer found = device.Allocate(MostBoxes * 4 * sizeof(float));
suppress.Bind("found", new TensorView(DataType.Float32, [MostBoxes, 4], found));

using Stream input = Console.OpenStandardInput(), output = Console.OpenStandardOutput();
while (input.ReadAtLeast(frame, frame.Length, throwOnEndOfStream: false) == frame.Length)
{
    device.Write<byte>(pixels.Buffer, frame, stream);
    foreach (Context stage in new[] { letterbox, detect, suppress }) stage.Enqueue(stream);
    var boxes = new float[suppress.Shape("found")[0] * 4];
    device.Read<float>(boxes, found, stream);
    foreach (float[] box in boxes.Chunk(4)) Draw(box);
    output.Write(frame);
}
return 0;

Context Start(Network network, string name, TensorView view)
{
    using Engine engine = Engine.Build(network);
    network.Dispose();
    Context context = engine.CreateContext();
    context.Bind(name, view);
    return context;
}

TensorView BindOutput(Context context, string name)
{
    var view = new TensorView(DataType.Float32, context.Shape(name), device.Allocate(context.ByteSize(name)));
    context.Bind(name, view);
    return view;
}

static Tensor Longs(params long[] values) => Tensor.Of(values, values.Length);

// Scales the frame to fit, and pads it with grey on the right or below.
Network Letterbox()
{
    long rows = Math.Max((long)(height * scale), 1), columns = Math.Max((long)(width * scale), 1);
    return new Network()
        .AddInput("frame", DataType.Uint8, [1, height, width, 3])
        .AddWeight("size", Longs(1, 3, rows, columns))
        .AddWeight("pads", Longs(0, 0, 0, 0, 0, 0, Side - rows, Side - columns))
        .AddWeight("grey", Tensor.Of([114f]))
        .AddWeight("white", Tensor.Of([255f]))
        .AddNode("Cast", ["frame"], ["floats"], new() { ["to"] = 1 })
        .AddNode("Transpose", ["floats"], ["planes"], new() { ["perm"] = new long[] { 0, 3, 1, 2 } })
        .AddNode("Resize", ["planes", "", "", "size"], ["fitted"], new() { ["mode"] = "linear" })
        .AddNode("Pad", ["fitted", "pads", "grey"], ["padded"])
        .AddNode("Div", ["padded", "white"], ["image"])
        .MarkOutput("image");
}

// Keeps the best of overlapping boxes, whatever their classes.
static Network Suppression(long[] shape) => new Network()
    .AddInput("predictions", DataType.Float32, shape)
    .AddWeight("parts", Longs(4, shape[1] - 4))
    .AddWeight("second_axis", Longs(1))
    .AddWeight("most", Longs(MostBoxes))
    .AddWeight("overlap", Tensor.Of([0.45f], 1))
    .AddWeight("least_score", Tensor.Of([0.25f], 1))
    .AddWeight("box_column", Tensor.Of([2L]))
    .AddWeight("rows_of_four", Longs(-1, 4))
    .AddNode("Split", ["predictions", "parts"], ["columns", "scores"], new() { ["axis"] = 1 })
    .AddNode("Transpose", ["columns"], ["boxes"], new() { ["perm"] = new long[] { 0, 2, 1 } })
    .AddNode("ReduceMax", ["scores", "second_axis"], ["best"])
    .AddNode("NonMaxSuppression", ["boxes", "best", "most", "overlap", "least_score"], ["kept"],
        new() { ["center_point_box"] = 1 })
    .AddNode("Gather", ["kept", "box_column"], ["anchors"], new() { ["axis"] = 1 })
    .AddNode("Reshape", ["boxes", "rows_of_four"], ["rows"])
    .AddNode("Gather", ["rows", "anchors"], ["found"])
    .MarkOutput("found");

void Draw(float[] box)
{
    static int Within(double position, int extent) => Math.Clamp((int)Math.Round(position), 0, extent - 1);
    int left = Within((box[0] - box[2] / 2) / scale, width), right = Within((box[0] + box[2] / 2) / scale, width);
    int top = Within((box[1] - box[3] / 2) / scale, height), bottom = Within((box[1] + box[3] / 2) / scale, height);
    Console.Error.WriteLine($"{left} {top} {right} {bottom}");
    void Paint(int x, int y) => ((ReadOnlySpan<byte>)[0, 255, 0]).CopyTo(frame.AsSpan((y * width + x) * 3));
    for (int x = left; x <= right; ++x) { Paint(x, top); Paint(x, bottom); }
    for (int y = top; y <= bottom; ++y) { Paint(left, y); Paint(right, y); }
}
