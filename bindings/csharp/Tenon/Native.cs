using System.Runtime.ExceptionServices;

namespace Tenon;

/// <summary>Any failure in Tenon.</summary>
public sealed class TenonException(Status status, string message) : Exception(message)
{
    public Status Status { get; } = status;
}

/// <summary>Objects share ownership, so they can be disposed in any order, also with work in flight.</summary>
public abstract class NativeObject : IDisposable
{
    private protected NativeObject(Handle handle) => Handle = handle;

    internal Handle Handle { get; }

    public void Dispose() => Handle.Dispose();
}

internal sealed class Handle() : SafeHandle(0, ownsHandle: true)
{
    public static readonly Handle None = new();

    public override bool IsInvalid => handle == 0;

    public static Handle Of(NativeObject? owner) => owner?.Handle ?? None;

    protected override bool ReleaseHandle()
    {
        tenon_release(handle);
        return true;
    }
}

// The structures of tenon_c.h, errors and callbacks.
internal static unsafe partial class Native
{
    public record struct RawUser(nint Data, nint Release);
    public record struct RawBuffer(nint Data, long ByteSize, Location Location, nint Owner);
    public record struct RawTensor(nint Name, DataType DataType, int Rank, nint Shape, RawBuffer Buffer)
    {
        public readonly string ReadName() => Text(Name);
        public readonly long[] ReadShape() => new ReadOnlySpan<long>((void*)Shape, Rank).ToArray();
    }
    public enum AttributeKind { Numbers, String, Tensor }
    public record struct RawAttribute(AttributeKind Kind, RawTensor Value);
    public record struct RawNode(
        nint OpType, nint Name, nint Inputs, nint Outputs, nint Attributes,
        int InputCount, int OutputCount, int AttributeCount);
    public record struct RawOperands(nint Inputs, nint Attributes, int InputCount, int AttributeCount);
    public record struct RawOperator(
        nint Domain, nint OpType, nint Infer, nint Compute, nint CpuKernel, nint CudaKernel);
    public record struct RawHooks(nint Progress, nint ProgressData, nint Logger, nint Recorder, nint TimingCache);

    // What a callback threw, for the call that it made fail.
    [ThreadStatic]
    private static ExceptionDispatchInfo? thrownByCallback;

    public static string Text(nint utf8) => Marshal.PtrToStringUTF8(utf8) ?? "";

    public static void Check(Status status)
    {
        if (status == Status.Ok) return;
        string message = Text(tenon_last_error());
        ExceptionDispatchInfo? thrown = thrownByCallback;
        thrownByCallback = null;
        // A listener's exception fails no call, so an old one may still be here.
        if (thrown is not null && message.Contains(Describe(thrown.SourceException))) thrown.Throw();
        throw new TenonException(status, message);
    }

    /// <summary>The result of a call, once that has succeeded.</summary>
    public static T Check<T>(Status status, T result)
    {
        Check(status);
        return result;
    }

    /// <summary>Runs a callback's work. No exception may unwind into native code.</summary>
    public static Status Guard(Action work)
    {
        try
        {
            work();
            return Status.Ok;
        }
        catch (Exception exception)
        {
            thrownByCallback = ExceptionDispatchInfo.Capture(exception);
            return tenon_set_last_error(Status.RuntimeError, Describe(exception));
        }
    }

    /// <summary>Keeps an object from the garbage collector until Tenon drops it.</summary>
    public static RawUser Keep(object? target, GCHandleType type = GCHandleType.Normal) =>
        new(GCHandle.ToIntPtr(GCHandle.Alloc(target, type)), (nint)(delegate* unmanaged<nint, void>)&Free);

    public static T Kept<T>(nint data) => (T)GCHandle.FromIntPtr(data).Target!;

    [UnmanagedCallersOnly]
    private static void Free(nint data) => GCHandle.FromIntPtr(data).Free();

    private static string Describe(Exception exception) => $"{exception.GetType().Name}: {exception.Message}";
}
