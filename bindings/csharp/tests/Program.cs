// Run by tests/package/test_nuget.py in a new console project. Arguments: a model, its inputs, and a file for outputs.
using System.Runtime.CompilerServices;
using Tenon;

using (Network real = Network.FromOnnx(args[0]))
using (Engine built = Engine.Build(real, new() { Backend = Backend.Cpu }))
using (Context running = built.CreateContext())
{
    Tensor.Save(args[2], await running.RunAsync(Tensor.Load(args[1])));
}

float[] expected = [2, -3];
var inputs = new Dictionary<string, Tensor> { ["x"] = Tensor.Of([1f, -2f], 1, 2) };
using Network network = new Network()
    .AddInput("x", DataType.Float32, [-1, 2], ["batch", ""])
    .AddWeight("w", Tensor.Of([2f, 3f], 2))
    .AddNode("Mul", ["x", "w"], ["scaled"], name: "scale")
    .AddNode("LeakyRelu", ["scaled"], ["y"], new() { ["alpha"] = 0.5f })
    .MarkOutput("y");
var options = new BuildOptions
{
    Backend = Backend.Cpu,
    Refittable = true,
    MarkDebug = ["scaled"],
    Metadata = new() { ["Näme"] = "välue" },
    Profiles = [new() { Shapes = { ["x"] = new([1, 2], [1, 2], [7, 2]) } }],
};
using Engine engine = Engine.Build(network, options);

void RunsAfterASaveAndALoad()
{
    engine.Save("model.tenon");
    Engine loaded = Engine.Load("model.tenon", new() { Threads = 1 });
    Expect(loaded.Metadata["Näme"] == "välue" && loaded.Profiles[0].Shapes["x"].Max[0] == 7);
    using Context context = loaded.CreateContext(new(AllocationStrategy.OnProfileChange));
    loaded.Dispose();
    Expect(context.Run(inputs)["y"].Values<float>().SequenceEqual(expected));
    Throws<ObjectDisposedException>(() => loaded.CreateContext());
}

void BoundArraysStayInPlace()
{
    using Context context = engine.CreateContext();
    var y = new float[2];
    context.Bind("x", Tensor.Of([1f, -2f], 1, 2));
    context.Bind("y", Tensor.Of(y, 1, 2));
    Collect();
    context.Enqueue();
    Expect(y.SequenceEqual(expected));
}

void SnapshotsHaveTheirFields()
{
    using Context context = engine.CreateContext();
    using Refitter refitter = engine.CreateRefitter();
    ExecutionContextDeploymentSnapshot deployment = context.DeploymentSnapshot();
    Expect(!deployment.IsReadyForEnqueue && deployment.Blockers[0].Contains("'x'"));
    Expect(deployment.ToSummary().TensorStateCount == 2 && deployment.TensorStates[1].IoMode == IoMode.Output);
    Expect(engine.Binding("x").EstimateByteSize(5, 2) == 40 && engine.Bindings()[1].ProfileMaxShape is null);
    Expect(EngineTensorBinding.Create("x", DataType.Int8, [-1, 3, 8, 8], TensorFormat.Chw32).EstimateByteSize(
        1, 3, 8, 8) == 2048);
    Expect(refitter.DiagnosticSnapshot().AllNamedWeights.SequenceEqual(["w"]));
    Expect(network.LayerOutput("scale")!.TensorName == "scaled" && network.LayerOutput("absent") is null);
    Expect(network.LayerOutputs().Length == 2 && network.Nodes[0].OpType == "Mul" && engine.Layers.Length > 0);
    Expect(!deployment.ToString().Contains('{') && deployment.ToJson().Contains("\"is_ready_for_enqueue\":false"));
}

void CallbacksSurviveCollection()
{
    using Context context = engine.CreateContext();
    using Device device = engine.OpenDevice();
    var seen = new List<object>();
    [MethodImpl(MethodImplOptions.NoInlining)]
    void Attach()
    {
        context.SetDebugListener(new DebugListener(tensor => seen.Add(tensor.Values().Statistics().Min)));
        context.SetProfiler(layers => seen.Add(layers[0]));
        context.SetOutputAllocator("y", (shape, bytes) =>
        {
            seen.Add(device.Allocate(bytes));
            return (DeviceBuffer)seen[^1];
        });
        context.SetLogger((severity, message) => seen.Add(severity));
    }
    Attach();
    Collect();
    Throws<TenonException>(() => context.Enqueue());
    context.Bind("x", device.Upload(inputs["x"]));
    context.Enqueue();
    Tensor y = device.Download(new(DataType.Float32, context.Shape("y"), seen.OfType<DeviceBuffer>().Single()));
    Expect(y.Values<float>().SequenceEqual(expected));
    Expect(seen.Contains(-6.0) && seen.Contains(Severity.Error) && seen.OfType<LayerTime>().Any());
}

void ExceptionsOfCallbacksComeBackOrAreCounted()
{
    using Context context = engine.CreateContext();
    using var listener = new DebugListener(_ => throw new FormatException("noticed"));
    context.SetDebugListener(listener);
    context.Run(inputs);
    Expect(listener.RuntimeSnapshot() is { FailureCount: 1, TensorName: "scaled" });
    Expect(Throws<TenonException>(() => context.Unbind("absent")).Status == Status.NotFound);
    Throws<OperationCanceledException>(() =>
        Engine.Build(network, options with { Cancellation = new(canceled: true) }));
}

void WrongTypesAreNamed()
{
    using Context context = engine.CreateContext();
    string message = Throws<TenonException>(() =>
        context.Run(new Dictionary<string, Tensor> { ["x"] = Tensor.Of([1, 2], 1, 2) })).Message;
    Expect(message.Contains("'x'") && message.Contains("float32") && message.Contains("int32"));
    Throws<TenonException>(() => Tensor.Of([1f], 2));
    Throws<TenonException>(() => inputs["x"].Values<int>());
}

void Refits()
{
    using Engine own = Engine.Build(network, options);
    using Refitter refitter = own.CreateRefitter();
    using var recorder = new ErrorRecorder();
    refitter.SetErrorRecorder(recorder);
    Throws<TenonException>(() => refitter.Weights("absent"));
    Expect(recorder.Snapshot().Records[0].Code == Status.NotFound);
    refitter.SetWeights("w", Tensor.Of([5f, 1f], 2));
    Collect();
    refitter.Refit();
    Expect(own.CreateContext().Run(inputs)["y"].Values<float>().SequenceEqual([5f, -1f]));
}

void RunsAnOperatorOfItsOwn()
{
    new CustomOperator("AddTo", (types, _) => types, (tensors, attributes) =>
    {
        foreach (ref float value in tensors[0].Values<float>()) value += (long)attributes["amount"];
        return tensors;
    }).Register();
    using Network custom = new Network().AddInput("x", DataType.Float32, [1, 2])
        .AddNode("AddTo", ["x"], ["y"], new() { ["amount"] = 10 }).MarkOutput("y");
    Expect(Engine.Build(custom, new() { Backend = Backend.Cpu }).CreateContext().Run(
        inputs)["y"].Values<float>().SequenceEqual([11f, 8f]));
}

Action[] tests =
[
    RunsAfterASaveAndALoad, BoundArraysStayInPlace, SnapshotsHaveTheirFields, CallbacksSurviveCollection,
    ExceptionsOfCallbacksComeBackOrAreCounted, WrongTypesAreNamed, Refits, RunsAnOperatorOfItsOwn,
];
foreach (Action test in tests) test();
Console.WriteLine($"{tests.Length} passed");

static void Expect(bool isSo, [CallerArgumentExpression(nameof(isSo))] string claim = "")
{
    if (!isSo) throw new InvalidOperationException($"not so: {claim}");
}

static T Throws<T>(Action action) where T : Exception
{
    try
    {
        action();
    }
    catch (T exception)
    {
        return exception;
    }
    throw new InvalidOperationException($"no {typeof(T).Name} was thrown");
}

static void Collect()
{
    GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
    GC.WaitForPendingFinalizers();
}
