namespace Tenon;

/// <summary>A range of memory, on a GPU or on the host.</summary>
public sealed class DeviceBuffer : NativeObject
{
    private readonly RawBuffer raw;

    internal DeviceBuffer(Handle handle) : base(handle) => Check(tenon_memory_buffer(handle, out raw));

    public nint Address => raw.Data;
    public long ByteSize => raw.ByteSize;
    public Location Location => raw.Location;

    /// <summary>Memory of the caller's, which must outlive its use.</summary>
    public static DeviceBuffer Borrow(nint address, long byteSize, Location location = Location.Device) =>
        new(Check(tenon_memory_adopt(new(address, byteSize, location, 0), default, out Handle memory), memory));
}

public sealed class DeviceStream : NativeObject
{
    internal DeviceStream(Handle handle) : base(handle) { }

    /// <summary>The cudaStream_t.</summary>
    public nint CudaStream => Check(tenon_stream_handle(Handle, out nint stream), stream);

    public static DeviceStream Borrow(nint cudaStream) =>
        new(Check(tenon_stream_borrow(cudaStream, out Handle made), made));
}

public sealed class DeviceEvent : NativeObject
{
    internal DeviceEvent(Handle handle) : base(handle) { }

    public static DeviceEvent Borrow(nint cudaEvent) =>
        new(Check(tenon_event_borrow(cudaEvent, out Handle made), made));
}

/// <summary>Memory, streams and events, with the same calls on the CPU and the GPU.</summary>
public sealed unsafe class Device : NativeObject
{
    private sealed record Facts(
        Backend Backend, int Number, string Name, Location Location, ImmutableDictionary<string, string> Versions);

    private readonly Facts facts;

    internal Device(Handle handle) : base(handle) =>
        facts = Json.Read<Facts>(tenon_device_describe(handle, out Handle report), report);

    /// <summary>With no back end, chooses as a build does.</summary>
    public Device(Backend? backend = null, int number = 0)
        : this(Check(tenon_device_open(Json.NameOf(backend), number, out Handle device), device)) { }

    public Backend Backend => facts.Backend;
    public int Number => facts.Number;
    public string Name => facts.Name;
    public Location Location => facts.Location;
    public IReadOnlyDictionary<string, string> Versions => facts.Versions;

    public DeviceBuffer Allocate(long bytes) => new(Check(tenon_device_allocate(Handle, bytes, out Handle made), made));

    public DeviceBuffer AllocatePinned(long bytes) =>
        new(Check(tenon_device_allocate_pinned(Handle, bytes, out Handle made), made));

    /// <summary>Copies all of the source, in stream order.</summary>
    public void Copy(DeviceBuffer target, DeviceBuffer source, DeviceStream? stream = null)
    {
        using var arguments = new Arguments();
        Check(tenon_device_copy(Handle, arguments.Of(target), arguments.Of(source), Handle.Of(stream)));
    }

    /// <summary>Copies values to the start of a buffer, in stream order, and waits.</summary>
    public void Write<T>(DeviceBuffer target, ReadOnlySpan<T> values, DeviceStream? stream = null) where T : unmanaged
    {
        using var arguments = new Arguments();
        fixed (T* first = values)
        {
            CopyAndWait(arguments.Of(target), new((nint)first, (long)values.Length * sizeof(T), Location.Host, 0),
                stream);
        }
    }

    /// <summary>Fills the span from the start of a buffer, after the work in the stream.</summary>
    public void Read<T>(Span<T> values, DeviceBuffer source, DeviceStream? stream = null) where T : unmanaged
    {
        long bytes = (long)values.Length * sizeof(T);
        if (bytes > source.ByteSize)
            throw new TenonException(Status.BufferTooSmall, $"cannot read {bytes} bytes of {source.ByteSize}");
        using var arguments = new Arguments();
        fixed (T* first = values)
        {
            CopyAndWait(new((nint)first, bytes, Location.Host, 0), arguments.Of(source) with { ByteSize = bytes },
                stream);
        }
    }

    public TensorView Upload(Tensor tensor)
    {
        DeviceBuffer buffer = Allocate(tensor.Bytes.Length);
        Write<byte>(buffer, tensor.Bytes);
        return new(tensor.DataType, tensor.Shape, buffer);
    }

    public Tensor Download(TensorView view, DeviceStream? stream = null)
    {
        long[] shape = [.. view.Shape];
        var bytes = new byte[EngineTensorBinding.Create("the tensor", view.DataType, shape).EstimateByteSize(shape)];
        Read<byte>(bytes, view.Buffer, stream);
        return new(view.DataType, bytes, shape);
    }

    public DeviceStream CreateStream() => new(Check(tenon_device_create_stream(Handle, out Handle made), made));

    public void Synchronize(DeviceStream? stream = null) => Check(tenon_device_synchronize(Handle, Handle.Of(stream)));

    public DeviceEvent CreateEvent(bool isTimed = false) =>
        new(Check(tenon_device_create_event(Handle, isTimed, out Handle made), made));

    public void Record(DeviceEvent point, DeviceStream? stream = null) =>
        Check(tenon_device_record(Handle, point.Handle, Handle.Of(stream)));

    /// <summary>Makes later work in the stream wait for the event.</summary>
    public void Wait(DeviceStream? stream, DeviceEvent point) =>
        Check(tenon_device_wait(Handle, Handle.Of(stream), point.Handle));

    public void Synchronize(DeviceEvent point) => Check(tenon_device_synchronize_event(Handle, point.Handle));

    public bool HasFired(DeviceEvent point) =>
        Check(tenon_device_has_fired(Handle, point.Handle, out bool fired), fired);

    public double ElapsedMs(DeviceEvent start, DeviceEvent stop) =>
        Check(tenon_device_elapsed_ms(Handle, start.Handle, stop.Handle, out double time), time);

    private void CopyAndWait(RawBuffer target, RawBuffer source, DeviceStream? stream)
    {
        // A copy between two places on the host would not wait for the stream.
        if (target.Location == source.Location) Synchronize(stream);
        Check(tenon_device_copy(Handle, target, source, Handle.Of(stream)));
        Synchronize(stream);
    }
}
