using System.Reflection;
using System.Runtime.Serialization;
using System.Text.Json;

namespace Tenon;

/// <summary>A copied value, which stays valid after its source is gone.</summary>
public abstract record Snapshot
{
    private string? text;
    private (string Json, string Text) summary;

    private protected Snapshot() { }

    /// <summary>One line.</summary>
    public sealed override string ToString() => text ?? ToJson();

    public string ToJson() => JsonSerializer.Serialize(this, GetType(), Json.Options);

    internal static T Read<T>(Handle report) where T : Snapshot
    {
        using (report)
        {
            T snapshot = Parse<T>(Strings(report.DangerousGetHandle()));
            snapshot.summary = Strings(tenon_report_summary(report.DangerousGetHandle()));
            return snapshot;
        }
    }

    private protected T Summary<T>() where T : Snapshot => Parse<T>(summary);

    private static (string, string) Strings(nint report) =>
        (Text(tenon_report_json(report)), Text(tenon_report_text(report)));

    private static T Parse<T>((string Json, string Text) strings) where T : Snapshot
    {
        T snapshot = Json.Parse<T>(strings.Json);
        snapshot.text = strings.Text;
        return snapshot;
    }
}

public sealed partial record EngineTensorBinding
{
    public static EngineTensorBinding Create(
        string name, DataType dataType, long[] engineShape, TensorFormat format = TensorFormat.Linear)
    {
        string fields = Json.Write(new { name, dataType, engineShape, format });
        return Read<EngineTensorBinding>(Check(tenon_binding_create(fields, out Handle report), report));
    }

    /// <summary>The exact bytes of a buffer for this shape.</summary>
    public long EstimateByteSize(params long[] shape) =>
        Check(tenon_binding_estimate_byte_size(ToJson(), shape, shape.Length, out long bytes), bytes);
}

internal static class Json
{
    public static readonly JsonSerializerOptions Options = new()
    {
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        Converters = { new NumberConverter() },
    };

    public static string Write<T>(T value) => JsonSerializer.Serialize(value, Options);

    public static T Parse<T>(string json) => JsonSerializer.Deserialize<T>(json, Options)!;

    public static T Read<T>(Status status, Handle report)
    {
        using (report) return Parse<T>(Text(tenon_report_json(Check(status, report).DangerousGetHandle())));
    }

    public static string? NameOf<T>(T? value) where T : struct, Enum => value is null ? null : Write(value).Trim('"');

    // JSON has null in place of NaN.
    private sealed class NumberConverter : JsonConverter<double>
    {
        public override double Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) =>
            reader.TokenType == JsonTokenType.Null ? double.NaN : reader.GetDouble();

        public override void Write(Utf8JsonWriter writer, double value, JsonSerializerOptions options) =>
            writer.WriteNumberValue(value);
    }
}

internal sealed class NameConverter<T> : JsonConverter<T> where T : struct, Enum
{
    private static readonly Dictionary<T, string> Names = Enum.GetValues<T>().ToDictionary(
        value => value,
        value => typeof(T).GetField(value.ToString())!.GetCustomAttribute<EnumMemberAttribute>()!.Value!);

    public override T Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options)
    {
        string? name = reader.GetString();
        return Names.Single(entry => entry.Value == name).Key;
    }

    public override void Write(Utf8JsonWriter writer, T value, JsonSerializerOptions options) =>
        writer.WriteStringValue(Names.GetValueOrDefault(value, value.ToString()));
}
