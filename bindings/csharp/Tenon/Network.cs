using System.Text;

namespace Tenon;

/// <summary>An ONNX model that can be inspected, edited and built. Edits are not thread-safe.</summary>
public sealed unsafe class Network : NativeObject
{
    private sealed record Facts(
        ImmutableArray<TensorInfo> Inputs, ImmutableArray<TensorInfo> Outputs, ImmutableArray<NodeInfo> Nodes);

    private Network(Handle handle) : base(handle) { }

    public Network(int opset = 21) : this(Check(tenon_network_create(opset, out Handle made), made)) { }

    public ImmutableArray<TensorInfo> Inputs => Describe().Inputs;
    public ImmutableArray<TensorInfo> Outputs => Describe().Outputs;
    public ImmutableArray<NodeInfo> Nodes => Describe().Nodes;

    public static Network FromOnnx(string path) => new(Check(tenon_network_from_onnx(path, out Handle made), made));

    public static Network FromOnnx(ReadOnlySpan<byte> bytes)
    {
        fixed (byte* first = bytes)
            return new(Check(tenon_network_from_onnx_bytes(first, bytes.Length, out Handle made), made));
    }

    /// <summary>An extent of -1 is dynamic. Dynamic axes that are named alike always have equal extents.</summary>
    public Network AddInput(string name, DataType type, long[] shape, string[]? axisNames = null)
    {
        if (axisNames is not null) ArgumentOutOfRangeException.ThrowIfNotEqual(axisNames.Length, shape.Length);
        using var arguments = new Arguments();
        var names = (nint*)(axisNames is null ? 0 : arguments.Utf8(axisNames));
        return Check(tenon_network_add_input(Handle, arguments.Of(name, type, [.. shape]), names), this);
    }

    public Network AddWeight(string name, Tensor values)
    {
        using var arguments = new Arguments();
        return Check(tenon_network_add_weight(Handle, arguments.Of(name, values)), this);
    }

    /// <summary>An attribute is an int, long, float, double, string, long[], float[] or Tensor.</summary>
    public Network AddNode(
        string opType, string[] inputs, string[] outputs, Dictionary<string, object>? attributes = null,
        string name = "")
    {
        using var arguments = new Arguments();
        RawAttribute[] described = [.. (attributes ?? []).Select(entry => Describe(arguments, entry.Key, entry.Value))];
        var node = new RawNode(
            arguments.Utf8(opType), arguments.Utf8(name), arguments.Utf8(inputs), arguments.Utf8(outputs),
            arguments.Pin(described), inputs.Length, outputs.Length, described.Length);
        return Check(tenon_network_add_node(Handle, node), this);
    }

    public Network MarkOutput(string tensorName) => Check(tenon_network_mark_output(Handle, tensorName), this);

    public Network UnmarkOutput(string tensorName) => Check(tenon_network_unmark_output(Handle, tensorName), this);

    public void SaveOnnx(string path) => Check(tenon_network_save_onnx(Handle, path));

    /// <summary>Every node that a build would refuse.</summary>
    public ImmutableArray<UnsupportedNode> UnsupportedNodes(Backend? backend = null) =>
        Json.Read<ImmutableArray<UnsupportedNode>>(
            tenon_network_unsupported_nodes(Handle, Json.NameOf(backend), out Handle report), report);

    /// <summary>Null if there is no such node or output.</summary>
    public OnnxLayerOutputTensorMetadata? LayerOutput(string layerName, int outputIndex = 0, Backend? backend = null)
    {
        Check(tenon_network_layer_output(Handle, layerName, outputIndex, Json.NameOf(backend), out Handle report));
        return report.IsInvalid ? null : Snapshot.Read<OnnxLayerOutputTensorMetadata>(report);
    }

    public ImmutableArray<OnnxLayerOutputTensorMetadata> LayerOutputs(Backend? backend = null) =>
        Json.Read<ImmutableArray<OnnxLayerOutputTensorMetadata>>(
            tenon_network_layer_outputs(Handle, Json.NameOf(backend), out Handle report), report);

    private Facts Describe() => Json.Read<Facts>(tenon_network_describe(Handle, out Handle report), report);

    private static RawAttribute Describe(Arguments arguments, string name, object value)
    {
        (AttributeKind kind, Tensor tensor) = value switch
        {
            int or long => (AttributeKind.Numbers, Tensor.Of([Convert.ToInt64(value)])),
            float or double => (AttributeKind.Numbers, Tensor.Of([Convert.ToDouble(value)])),
            long[] integers => (AttributeKind.Numbers, Tensor.Of(integers, integers.Length)),
            float[] floats => (AttributeKind.Numbers, Tensor.Of(floats, floats.Length)),
            string text => (AttributeKind.String, new Tensor(DataType.Uint8, Encoding.UTF8.GetBytes(text))),
            Tensor whole => (AttributeKind.Tensor, whole),
            _ => throw new TenonException(
                Status.InvalidArgument, $"the attribute '{name}' cannot be a {value?.GetType()}"),
        };
        return new(kind, arguments.Of(name, tensor));
    }
}
