namespace Tenon;

/// <summary>May be called from any thread. What it throws is ignored.</summary>
public delegate void Logger(Severity severity, string message);

/// <summary>An engine, a context or a refitter.</summary>
public abstract class Reporter : NativeObject
{
    private protected Reporter(Handle handle) : base(handle) { }

    public void SetLogger(Logger? logger)
    {
        using var native = NativeLogger.Of(logger);
        Check(tenon_set_logger(Handle, Handle.Of(native)));
    }

    public void SetErrorRecorder(ErrorRecorder? recorder) =>
        Check(tenon_set_error_recorder(Handle, Handle.Of(recorder)));
}

internal sealed unsafe class NativeLogger(Handle handle) : NativeObject(handle)
{
    public static NativeLogger? Of(Logger? logger)
    {
        delegate* unmanaged<nint, Severity, nint, void> log = &OnMessage;
        return logger is null ? null : new(Check(tenon_logger_create(log, Keep(logger), out Handle made), made));
    }

    [UnmanagedCallersOnly]
    private static void OnMessage(nint data, Severity severity, nint message) =>
        Guard(() => Kept<Logger>(data)(severity, Text(message)));
}

/// <summary>Keeps the first errors of the objects that it is set on.</summary>
public sealed class ErrorRecorder(long capacity = 256)
    : NativeObject(Check(tenon_error_recorder_create(capacity, out Handle made), made))
{
    public void Clear() => Check(tenon_error_recorder_clear(Handle));

    public ErrorRecorderSnapshot Snapshot() =>
        Json.Read<ErrorRecorderSnapshot>(tenon_error_recorder_snapshot(Handle, out Handle report), report);
}

/// <summary>A tensor that an engine has just computed. It cannot leave the handler.</summary>
public readonly ref struct DebugTensor
{
    private readonly nint source;

    internal DebugTensor(RawTensor raw, nint source) =>
        (Name, DataType, Location, Shape, this.source) =
            (raw.ReadName(), raw.DataType, raw.Buffer.Location, [.. raw.ReadShape()], source);

    public string Name { get; }
    public DataType DataType { get; }
    public Location Location { get; }
    public ImmutableArray<long> Shape { get; }

    /// <summary>A copy, which may outlive the call.</summary>
    public Tensor Values() => Tensor.ReadAll(tenon_debug_tensor_values(source, out Handle list), list).Values.Single();
}

/// <summary>Receives marked tensors. What the handler throws is counted and goes no further.</summary>
public sealed unsafe class DebugListener(DebugListener.Handler handler) : NativeObject(Create(handler))
{
    public delegate void Handler(DebugTensor tensor);

    /// <summary>Leaves every context, and waits for calls in flight on other threads.</summary>
    public void Detach() => Check(tenon_debug_listener_detach(Handle));

    public DebugListenerRuntimeSnapshot RuntimeSnapshot() =>
        Snapshot.Read<DebugListenerRuntimeSnapshot>(
            Check(tenon_debug_listener_runtime_snapshot(Handle, out Handle report), report));

    private static Handle Create(Handler handler)
    {
        delegate* unmanaged<nint, RawTensor*, nint, Status> receive = &OnTensor;
        return Check(tenon_debug_listener_create(receive, Keep(handler), out Handle made), made);
    }

    [UnmanagedCallersOnly]
    private static Status OnTensor(nint data, RawTensor* tensor, nint source) =>
        Guard(() => Kept<Handler>(data)(new(*tensor, source)));
}
