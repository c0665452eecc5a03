namespace Tenon;

/// <summary>A model compiled for one device. Any number of threads may share it.</summary>
public sealed class Engine : Reporter
{
    private sealed record Facts(
        string Name, Backend Backend, Precision Precision, bool IsRefittable, bool IsPlan,
        ImmutableDictionary<string, string> Metadata, ImmutableArray<Profile> Profiles,
        ImmutableArray<string> DebugTensors, int TensorCount, ImmutableArray<long?> DeviceMemorySizes);

    private Engine(Handle handle) : base(handle) { }

    public string Name { get => Describe().Name; set => Check(tenon_engine_set_name(Handle, value)); }
    public Backend Backend => Describe().Backend;
    public Precision Precision => Describe().Precision;
    public bool IsRefittable => Describe().IsRefittable;
    public bool IsPlan => Describe().IsPlan;
    public IReadOnlyDictionary<string, string> Metadata => Describe().Metadata;
    public ImmutableArray<Profile> Profiles => Describe().Profiles;
    public ImmutableArray<string> DebugTensors => Describe().DebugTensors;
    public ImmutableArray<LayerInfo> Layers =>
        Json.Read<ImmutableArray<LayerInfo>>(tenon_engine_layers(Handle, out Handle report), report);

    public static Engine Build(Network network, BuildOptions? options = null) =>
        new((options ?? new()).Call(
            options?.TimingCache, (json, hooks) =>
                Check(tenon_build(network.Handle, json, hooks, out Handle made), made)));

    /// <summary>Writes a plain TensorRT plan.</summary>
    public static void BuildPlan(Network network, BuildOptions options, string path) =>
        Check(options.Call(null, (json, hooks) => tenon_build_plan(network.Handle, json, hooks, path)));

    /// <summary>An engine file holds GPU code: trust it as you would a program.</summary>
    public static Engine Load(string path, LoadOptions? options = null) =>
        new((options ?? new()).Call(null, (json, hooks) =>
            Check(tenon_engine_load(path, json, hooks, out Handle made), made)));

    public void Save(string path) => Check(tenon_engine_save(Handle, path));

    public Device OpenDevice() => new(Check(tenon_engine_device(Handle, out Handle made), made));

    public Context CreateContext(RuntimeConfig? config = null) =>
        new(Check(tenon_engine_create_context(Handle, config is null ? null : Json.Write(config), out Handle made),
            made));

    public Refitter CreateRefitter() => new(Check(tenon_engine_create_refitter(Handle, out Handle made), made));

    /// <summary>The activation memory that covers a profile; null if that leaves an input's size free.</summary>
    public long? DeviceMemorySize(int profile = 0) => Describe().DeviceMemorySizes[profile];

    /// <summary>Inputs come first, then outputs.</summary>
    public ImmutableArray<EngineTensorBinding> Bindings(int profile = 0) =>
        [.. Enumerable.Range(0, Describe().TensorCount).Select(index => Binding(index, profile))];

    public EngineTensorBinding Binding(int index, int profile = 0) =>
        Snapshot.Read<EngineTensorBinding>(
            Check(tenon_engine_binding_at(Handle, index, profile, out Handle report), report));

    public EngineTensorBinding Binding(string name, int profile = 0) =>
        Snapshot.Read<EngineTensorBinding>(
            Check(tenon_engine_binding(Handle, name, profile, out Handle report), report));

    /// <summary>Seeded inputs that the model accepts.</summary>
    public Dictionary<string, Tensor> GenerateInputs(Dictionary<string, long[]>? shapes = null, int profile = 0)
    {
        using var arguments = new Arguments();
        RawTensor[] raw = [.. (shapes ?? []).Select(entry => arguments.Of(entry.Key, default, [.. entry.Value]))];
        return Tensor.ReadAll(tenon_engine_generate_inputs(Handle, raw, raw.Length, profile, out Handle list), list);
    }

    private Facts Describe() => Json.Read<Facts>(tenon_engine_describe(Handle, out Handle report), report);
}
