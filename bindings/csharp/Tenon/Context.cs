namespace Tenon;

/// <summary>Gives memory of at least this size. Tenon keeps it alive for as long as it uses it.</summary>
public delegate DeviceBuffer OutputAllocator(long[] shape, long bytes);

/// <summary>One line of execution of an engine. Calls from several threads take turns.</summary>
public sealed class Context : Reporter
{
    internal Context(Handle handle) : base(handle) { }

    /// <summary>Copies the inputs in, runs, waits, and gives copies of the outputs.</summary>
    public Dictionary<string, Tensor> Run(IReadOnlyDictionary<string, Tensor> inputs)
    {
        using var arguments = new Arguments();
        RawTensor[] raw = arguments.Of(inputs);
        return Tensor.ReadAll(tenon_context_run(Handle, raw, raw.Length, out Handle list), list);
    }

    /// <summary>Runs on the thread pool. Cancelling stops a run that has not begun, or is in a loop.</summary>
    public Task<Dictionary<string, Tensor>> RunAsync(
        IReadOnlyDictionary<string, Tensor> inputs, CancellationToken cancellation = default) => Task.Run(() =>
    {
        using CancellationTokenRegistration registration = cancellation.Register(Cancel);
        try
        {
            return Run(inputs);
        }
        catch (TenonException error) when (cancellation.IsCancellationRequested)
        {
            throw new OperationCanceledException(error.Message, error, cancellation);
        }
    }, cancellation);

    /// <summary>Uses the memory in place, and keeps it alive. If it is refused, the tensor is left unbound.</summary>
    public void Bind(string name, TensorView view)
    {
        // As after any refused bind.
        if (view.Buffer.Handle.IsClosed) Unbind(name);
        using var arguments = new Arguments();
        Check(tenon_context_bind(Handle, arguments.Of(name, view)));
    }

    public void Bind(string name, Tensor tensor)
    {
        TensorView view = tensor.Pin();
        using (view.Buffer) Bind(name, view);
    }

    public void Unbind(string name) => Check(tenon_context_unbind(Handle, name));

    public void SetInputShape(string name, params long[] shape) =>
        Check(tenon_context_set_input_shape(Handle, name, shape, shape.Length));

    /// <summary>-1 where the inputs do not decide an extent; after an enqueue, the shape that it gave.</summary>
    public ImmutableArray<long> Shape(string name)
    {
        Span<long> extents = stackalloc long[64];
        Check(tenon_context_shape(Handle, name, extents, extents.Length, out int rank));
        return [.. extents[..rank]];
    }

    public long ByteSize(string name) => Check(tenon_context_byte_size(Handle, name, out long bytes), bytes);

    /// <summary>Checks everything, then launches. On CUDA it does not wait.</summary>
    public void Enqueue(DeviceStream? stream = null) => Check(tenon_context_enqueue(Handle, Handle.Of(stream)));

    public void Synchronize() => Check(tenon_context_synchronize(Handle));

    public void Cancel() => Check(tenon_context_cancel(Handle));

    public void BindCache(string past, string present, long capacity, int? axis = null) =>
        Check(tenon_context_bind_cache(Handle, past, present, capacity, axis ?? -1));

    public void ResetCache() => Check(tenon_context_reset_cache(Handle));

    public void SetProfile(int index) => Check(tenon_context_set_profile(Handle, index));

    public void SetDeviceMemory(DeviceBuffer memory)
    {
        using var arguments = new Arguments();
        Check(tenon_context_set_device_memory(Handle, arguments.Of(memory)));
    }

    public long AllocatedBytes() => Check(tenon_context_allocated_bytes(Handle, out long bytes), bytes);

    public void Trim() => Check(tenon_context_trim(Handle));

    public unsafe void SetOutputAllocator(string name, OutputAllocator? allocator) =>
        Check(tenon_context_set_output_allocator(Handle, name, Allocating(allocator), Keep(allocator)));

    public unsafe void SetTemporaryStorageAllocator(Func<long, DeviceBuffer>? allocator)
    {
        OutputAllocator? shapeless = allocator is null ? null : (_, bytes) => allocator(bytes);
        Check(tenon_context_set_temporary_storage_allocator(Handle, Allocating(shapeless), Keep(shapeless)));
    }

    public void SetInputConsumedEvent(DeviceEvent? point) =>
        Check(tenon_context_set_input_consumed_event(Handle, Handle.Of(point)));

    public void SetPersistentCacheLimit(long bytes) => Check(tenon_context_set_persistent_cache_limit(Handle, bytes));

    public unsafe void SetProfiler(Action<LayerTime[]>? profiler)
    {
        delegate* unmanaged<nint, nint, Status> report = profiler is null ? null : &OnProfile;
        Check(tenon_context_set_profiler(Handle, report, Keep(profiler)));
    }

    public void SetEnqueueEmitsProfile(bool emits) => Check(tenon_context_set_enqueue_emits_profile(Handle, emits));

    public void ReportToProfiler() => Check(tenon_context_report_to_profiler(Handle));

    public ImmutableArray<LayerCost> LayerCosts() =>
        Json.Read<ImmutableArray<LayerCost>>(tenon_context_layer_costs(Handle, out Handle report), report);

    public void SetNvtxVerbosity(Verbosity verbosity) =>
        Check(tenon_context_set_nvtx_verbosity(Handle, Json.NameOf<Verbosity>(verbosity)));

    public void SetDebugSync(bool isOn) => Check(tenon_context_set_debug_sync(Handle, isOn));

    public void SetDebugListener(DebugListener? listener) =>
        Check(tenon_context_set_debug_listener(Handle, Handle.Of(listener)));

    public void SetTensorDebugState(string name, bool isOn) =>
        Check(tenon_context_set_tensor_debug_state(Handle, name, isOn));

    public void SetUnfusedTensorsDebugState(bool isOn) =>
        Check(tenon_context_set_unfused_tensors_debug_state(Handle, isOn));

    public void SaveInputsIfNotFinite(string folder) => Check(tenon_context_save_inputs_if_not_finite(Handle, folder));

    public void SetName(string name) => Check(tenon_context_set_name(Handle, name));

    public ExecutionContextDeploymentSnapshot DeploymentSnapshot() =>
        Snapshot.Read<ExecutionContextDeploymentSnapshot>(
            Check(tenon_context_deployment_snapshot(Handle, out Handle report), report));

    private static unsafe delegate* unmanaged<nint, long*, int, long, RawBuffer*, Status> Allocating(
        OutputAllocator? allocator) => allocator is null ? null : &OnAllocate;

    [UnmanagedCallersOnly]
    private static unsafe Status OnAllocate(
        nint data, long* shape, int rank, long bytes, RawBuffer* result) => Guard(() =>
    {
        DeviceBuffer given = Kept<OutputAllocator>(data)(new ReadOnlySpan<long>(shape, rank).ToArray(), bytes);
        using var arguments = new Arguments();
        // Tenon takes over a handle, and the allocator keeps its own.
        RawBuffer buffer = arguments.Of(given);
        using Handle shared = Check(tenon_memory_adopt(buffer, default, out Handle made), made);
        *result = buffer with { Owner = shared.DangerousGetHandle() };
        shared.SetHandleAsInvalid();
    });

    [UnmanagedCallersOnly]
    private static Status OnProfile(nint data, nint layers) =>
        Guard(() => Kept<Action<LayerTime[]>>(data)(Json.Parse<LayerTime[]>(Text(layers))));
}
