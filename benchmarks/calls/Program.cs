// Prints the microseconds of one run from C#. See compare.py.
using System.Diagnostics;
using Tenon;

using Engine engine = Engine.Load(args[0]);
using Context context = engine.CreateContext();
Dictionary<string, Tensor> inputs = Tensor.Load(args[1]);
int calls = int.Parse(args[2]);
double best = double.PositiveInfinity;
// The compiler optimises a method only after it has been hot for a while.
for (var warmUp = Stopwatch.StartNew(); warmUp.Elapsed.TotalSeconds < 3;) context.Run(inputs);
for (int round = 0; round < 300; ++round)
{
    long start = Stopwatch.GetTimestamp();
    for (int i = 0; i < calls; ++i) context.Run(inputs);
    best = Math.Min(best, Stopwatch.GetElapsedTime(start).TotalMicroseconds / calls);
}
Console.WriteLine(FormattableString.Invariant($"C# {best}"));
