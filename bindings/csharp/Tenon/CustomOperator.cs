using System.Text;
using Attributes = System.Collections.Generic.IReadOnlyDictionary<string, object>;

namespace Tenon;

public sealed record TensorType(DataType DataType, ImmutableArray<long> Shape);

/// <summary>An ONNX operator that Tenon lacks, run on the host. Contexts may call it concurrently.</summary>
public sealed unsafe record CustomOperator(
    string OpType,
    Func<TensorType[], Attributes, TensorType[]> Infer,
    Func<Tensor[], Attributes, Tensor[]> Compute,
    string Domain = "")
{
    /// <summary>Makes it known to this process, for building and for loading engines that use it.</summary>
    public void Register()
    {
        using var arguments = new Arguments();
        delegate* unmanaged<nint, RawOperands*, nint, Status> infer = &OnInfer, compute = &OnCompute;
        var raw = new RawOperator(arguments.Utf8(Domain), arguments.Utf8(OpType), (nint)infer, (nint)compute, 0, 0);
        Check(tenon_register_operator(raw, Keep(this)));
    }

    [UnmanagedCallersOnly]
    private static Status OnInfer(nint data, RawOperands* operands, nint outputs) => Guard(() =>
    {
        using var arguments = new Arguments();
        TensorType[] inputs = [.. Inputs(*operands).Select(raw => new TensorType(raw.DataType, [.. raw.ReadShape()]))];
        foreach (TensorType output in Kept<CustomOperator>(data).Infer(inputs, AttributesOf(*operands)))
        {
            Check(tenon_tensors_add(outputs, arguments.Of("", output.DataType, output.Shape)));
        }
    });

    [UnmanagedCallersOnly]
    private static Status OnCompute(nint data, RawOperands* operands, nint outputs) => Guard(() =>
    {
        using var arguments = new Arguments();
        Tensor[] inputs = [.. Inputs(*operands).Select(raw => Tensor.CopyOf(raw))];
        foreach (Tensor output in Kept<CustomOperator>(data).Compute(inputs, AttributesOf(*operands)))
        {
            Check(tenon_tensors_add(outputs, arguments.Of("", output)));
        }
    });

    private static RawTensor[] Inputs(RawOperands operands) =>
        new ReadOnlySpan<RawTensor>((void*)operands.Inputs, operands.InputCount).ToArray();

    private static Dictionary<string, object> AttributesOf(RawOperands operands) =>
        new ReadOnlySpan<RawAttribute>((void*)operands.Attributes, operands.AttributeCount).ToArray()
            .ToDictionary(raw => raw.Value.ReadName(), raw => ValueOf(raw.Kind, Tensor.CopyOf(raw.Value)));

    private static object ValueOf(
        AttributeKind kind, Tensor tensor) => (kind, tensor.DataType, tensor.Shape.Length) switch
    {
        (AttributeKind.Tensor, _, _) => tensor,
        (AttributeKind.String, _, _) => Encoding.UTF8.GetString(tensor.Bytes),
        (_, DataType.Int64, 0) => tensor.Values<long>()[0],
        (_, DataType.Int64, _) => tensor.Values<long>().ToArray(),
        (_, _, 0) => tensor.Values<double>()[0],
        _ => tensor.Values<float>().ToArray(),
    };
}
