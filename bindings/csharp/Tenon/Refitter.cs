namespace Tenon;

/// <summary>Stages new weights for an engine, then applies all of them or none.</summary>
public sealed class Refitter : Reporter
{
    internal Refitter(Handle handle) : base(handle) { }

    /// <summary>The memory is read by Refit.</summary>
    public void SetWeights(string name, TensorView values)
    {
        using var arguments = new Arguments();
        Check(tenon_refitter_set_weights(Handle, arguments.Of(name, values)));
    }

    public void SetWeights(string name, Tensor values)
    {
        TensorView view = values.Pin();
        using (view.Buffer) SetWeights(name, view);
    }

    /// <summary>Stages every weight of another export of the same graph.</summary>
    public void SetWeights(Network network) => Check(tenon_refitter_set_weights_from(Handle, network.Handle));

    public void LoadWeights(string path) => Check(tenon_refitter_load_weights(Handle, path));

    public void SetDynamicRange(string tensorName, float min, float max) =>
        Check(tenon_refitter_set_dynamic_range(Handle, tensorName, min, max));

    public void Refit() => Check(tenon_refitter_refit(Handle));

    public Tensor Weights(string name) =>
        Tensor.ReadAll(tenon_refitter_weights(Handle, name, out Handle list), list).Values.Single();

    public void SetMaxThreads(int count) => Check(tenon_refitter_set_max_threads(Handle, count));

    public void SetWeightsValidation(bool isOn) => Check(tenon_refitter_set_weights_validation(Handle, isOn));

    public RefitterDiagnosticSnapshot DiagnosticSnapshot() =>
        Snapshot.Read<RefitterDiagnosticSnapshot>(
            Check(tenon_refitter_diagnostic_snapshot(Handle, out Handle report), report));
}
