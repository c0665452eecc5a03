namespace Tenon;

public sealed record ShapeRange(long[] Min, long[] Opt, long[] Max);

/// <summary>What inputs may be. An input that a profile leaves out may have any size.</summary>
public sealed record Profile
{
    public Dictionary<string, ShapeRange> Shapes { get; init; } = [];
    /// <summary>For inputs whose values set a shape: bounds on each element.</summary>
    public Dictionary<string, ShapeRange> Values { get; init; } = [];
}

public sealed record IoFormat(DataType? Type = null, TensorFormat Format = TensorFormat.Linear);

public sealed record RuntimeConfig(
    AllocationStrategy AllocationStrategy = AllocationStrategy.Static, long? MemoryLimit = null);

/// <summary>Called on the building thread. It may throw to cancel.</summary>
public delegate void Progress(string phase, long done, long total);

/// <summary>What building and loading share.</summary>
public abstract record EngineOptions
{
    public Backend? Backend { get; init; }
    public int Device { get; init; }
    public string[] Plugins { get; init; } = [];
    [JsonIgnore] public Progress? Progress { get; init; }
    [JsonIgnore] public CancellationToken Cancellation { get; init; }
    [JsonIgnore] public Logger? Logger { get; init; }
    [JsonIgnore] public ErrorRecorder? ErrorRecorder { get; init; }

    internal unsafe T Call<T>(TimingCache? cache, Func<string, RawHooks, T> call)
    {
        using var logger = NativeLogger.Of(Logger);
        using var arguments = new Arguments();
        delegate* unmanaged<nint, nint, long, long, Status> progress = &OnProgress;
        RawHooks hooks = new((nint)progress, arguments.Keep(this), arguments.Hold(logger),
            arguments.Hold(ErrorRecorder), arguments.Hold(cache));
        return call(Json.Write<object>(this), hooks);
    }

    [UnmanagedCallersOnly]
    private static Status OnProgress(nint data, nint phase, long done, long total) => Guard(() =>
    {
        EngineOptions options = Kept<EngineOptions>(data);
        options.Cancellation.ThrowIfCancellationRequested();
        options.Progress?.Invoke(Text(phase), done, total);
    });
}

public sealed record BuildOptions : EngineOptions
{
    public Precision Precision { get; init; }
    public Profile[] Profiles { get; init; } = [];
    public string[] PinFp32 { get; init; } = [];
    public int Threads { get; init; }
    public bool Refittable { get; init; }
    public bool StripWeights { get; init; }
    public string[] MarkDebug { get; init; } = [];
    public Dictionary<string, IoFormat> IoFormats { get; init; } = [];
    public string Name { get; init; } = "";
    public Dictionary<string, string> Metadata { get; init; } = [];
    public string TensorrtTimingCache { get; init; } = "";
    [JsonIgnore] public TimingCache? TimingCache { get; init; }
}

public sealed record LoadOptions : EngineOptions
{
    public int? Threads { get; init; }
    public string[] DebugTensors { get; init; } = [];
}

/// <summary>The kernels that builds have chosen. With a path, it starts from that file.</summary>
public sealed class TimingCache(string? path = null)
    : NativeObject(Check(tenon_timing_cache_open(path, out Handle made), made))
{
    public void Save(string file) => Check(tenon_timing_cache_save(Handle, file));
}
