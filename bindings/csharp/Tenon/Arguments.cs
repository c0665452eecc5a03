using System.Text;

namespace Tenon;

/// <summary>Holds in place all that one native call's structures point to.</summary>
internal sealed class Arguments : IDisposable
{
    private readonly List<GCHandle> pins = [];
    private readonly List<Handle> handles = [];

    public nint Pin(Array items)
    {
        pins.Add(GCHandle.Alloc(items, GCHandleType.Pinned));
        return pins[^1].AddrOfPinnedObject();
    }

    public nint Keep(object target)
    {
        pins.Add(GCHandle.Alloc(target));
        return GCHandle.ToIntPtr(pins[^1]);
    }

    public nint Utf8(string text) => Pin(Encoding.UTF8.GetBytes(text + '\0'));

    public nint Utf8(IEnumerable<string> texts) => Pin(texts.Select(Utf8).ToArray());

    public nint Hold(NativeObject? owner)
    {
        if (owner is null) return 0;
        bool isHeld = false;
        owner.Handle.DangerousAddRef(ref isHeld);
        handles.Add(owner.Handle);
        return owner.Handle.DangerousGetHandle();
    }

    public RawBuffer Of(DeviceBuffer buffer) => new(buffer.Address, buffer.ByteSize, buffer.Location, Hold(buffer));

    public RawTensor Of(string name, DataType type, ImmutableArray<long> shape, RawBuffer buffer = default) =>
        new(Utf8(name), type, shape.Length, Pin(ImmutableCollectionsMarshal.AsArray(shape)!), buffer);

    public RawTensor Of(string name, TensorView view) => Of(name, view.DataType, view.Shape, Of(view.Buffer));

    public RawTensor Of(string name, Tensor tensor) =>
        Of(name, tensor.DataType, tensor.Shape, new(Pin(tensor.Storage), tensor.Bytes.Length, Location.Host, 0));

    public RawTensor[] Of(IReadOnlyDictionary<string, Tensor> tensors)
    {
        var all = new RawTensor[tensors.Count];
        int next = 0;
        foreach ((string name, Tensor tensor) in tensors) all[next++] = Of(name, tensor);
        return all;
    }

    public void Dispose()
    {
        foreach (GCHandle pin in pins) pin.Free();
        foreach (Handle handle in handles) handle.DangerousRelease();
    }
}
