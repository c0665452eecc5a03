using System.Runtime.CompilerServices;

namespace Tenon;

/// <summary>A dense row-major array in managed memory.</summary>
public sealed unsafe class Tensor
{
    private static readonly Dictionary<Type, DataType> DataTypes = new()
    {
        [typeof(float)] = DataType.Float32,
        [typeof(Half)] = DataType.Float16,
        [typeof(double)] = DataType.Float64,
        [typeof(bool)] = DataType.Bool,
        [typeof(sbyte)] = DataType.Int8,
        [typeof(short)] = DataType.Int16,
        [typeof(int)] = DataType.Int32,
        [typeof(long)] = DataType.Int64,
        [typeof(byte)] = DataType.Uint8,
        [typeof(ushort)] = DataType.Uint16,
        [typeof(uint)] = DataType.Uint32,
        [typeof(ulong)] = DataType.Uint64,
    };

    private readonly int byteSize;

    private Tensor(DataType type, long[] shape, Array storage, int bytes) =>
        (DataType, Shape, Storage, byteSize) = (type, [.. shape], storage, bytes);

    /// <summary>Shares the bytes: for a type that .NET lacks.</summary>
    public Tensor(DataType type, byte[] bytes, params long[] shape) : this(type, shape, bytes, bytes.Length) { }

    public DataType DataType { get; }
    public ImmutableArray<long> Shape { get; }
    public Span<byte> Bytes => MemoryMarshal.CreateSpan(ref MemoryMarshal.GetArrayDataReference(Storage), byteSize);
    internal Array Storage { get; }

    /// <summary>Shares the array. With no extents, it is a scalar.</summary>
    public static Tensor Of<T>(T[] values, params long[] shape) where T : unmanaged
    {
        long count = 1;
        foreach (long extent in shape) count = checked(count * extent);
        if (count != values.Length)
            throw Refusal($"{values.Length} values do not have shape [{string.Join(',', shape)}]");
        return new(TypeOf<T>(), shape, values, checked(values.Length * sizeof(T)));
    }

    /// <summary>The elements; an error unless T is the tensor's type.</summary>
    public Span<T> Values<T>() where T : unmanaged =>
        TypeOf<T>() == DataType ? MemoryMarshal.Cast<byte, T>(Bytes)
            : throw Refusal($"the tensor is {DataType}, not {TypeOf<T>()}");

    /// <summary>The same memory, which stays in place for as long as the view's buffer or Tenon uses it.</summary>
    public TensorView Pin()
    {
        RawUser pin = Keep(Storage, GCHandleType.Pinned);
        var buffer =
            new RawBuffer((nint)Unsafe.AsPointer(ref MemoryMarshal.GetReference(Bytes)), byteSize, Location.Host, 0);
        return new(DataType, Shape, new(Check(tenon_memory_adopt(buffer, pin, out Handle memory), memory)));
    }

    public TensorStatistics Statistics()
    {
        using var arguments = new Arguments();
        return Json.Read<TensorStatistics>(tenon_statistics_of(arguments.Of("", this), out Handle report), report);
    }

    /// <summary>Reads an .npz or .safetensors file.</summary>
    public static Dictionary<string, Tensor> Load(string path) =>
        ReadAll(tenon_load_tensors(path, out Handle list), list);

    /// <summary>Writes an .npz file.</summary>
    public static void Save(string path, IReadOnlyDictionary<string, Tensor> tensors)
    {
        using var arguments = new Arguments();
        Check(tenon_save_tensors(path, arguments.Of(tensors), tensors.Count));
    }

    public override string ToString() => $"{DataType}[{string.Join(',', Shape)}]";

    internal static Tensor CopyOf(in RawTensor raw)
    {
        var source = new ReadOnlySpan<byte>((void*)raw.Buffer.Data, checked((int)raw.Buffer.ByteSize));
        return new(raw.DataType, source.ToArray(), raw.ReadShape());
    }

    internal static Dictionary<string, Tensor> ReadAll(Status status, Handle list)
    {
        using (list)
        {
            Check(status);
            var items = new ReadOnlySpan<RawTensor>(tenon_tensors_items(list), tenon_tensors_count(list));
            var tensors = new Dictionary<string, Tensor>(items.Length);
            foreach (ref readonly RawTensor item in items) tensors.Add(item.ReadName(), CopyOf(item));
            return tensors;
        }
    }

    private static DataType TypeOf<T>() =>
        DataTypes.TryGetValue(typeof(T), out DataType type) ? type : throw Refusal($"no tensor holds {typeof(T)}");

    private static TenonException Refusal(string message) => new(Status.InvalidArgument, message);
}

/// <summary>A buffer seen as a tensor: what a context binds. The buffer may be larger than needed.</summary>
public sealed record TensorView(DataType DataType, ImmutableArray<long> Shape, DeviceBuffer Buffer);
