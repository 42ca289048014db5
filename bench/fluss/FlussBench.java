import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.fluss.client.*;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.ScanRecord;
import org.apache.fluss.client.table.scanner.log.*;
import org.apache.fluss.client.table.writer.*;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.*;
import org.apache.fluss.row.*;

/** usage: ADDRESS TABLE write ROWS KEYS | ADDRESS TABLE read START RUNS */
public class FlussBench {
  record Order(long id, long amount, int quantity, String status) {}

  static final String[] STATUSES = {"placed", "paid", "packed", "shipped", "delivered", "returned"};

  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("bootstrap.servers", arguments[0]);
    String[] name = arguments[1].split("\\.");
    TablePath path = TablePath.of(name[0], name[1]);
    long first = Long.parseLong(arguments[3]), second = Long.parseLong(arguments[4]);
    if (arguments[2].equals("write")) write(settings, path, first, second);
    else read(settings, path, first, second);
    System.exit(0);
  }

  /** Each id is written once, in order, and then ids are drawn at random. */
  static void write(Configuration settings, TablePath path, long rows, long keys) throws Exception {
    if (keys < rows) settings.setString("client.writer.batch-size", "256kb"); // The server fails larger ones.
    try (Connection connection = ConnectionFactory.createConnection(settings)) {
      Table table = connection.getTable(path);
      TableWriter writer = keys < rows ? table.newUpsert().createWriter() : table.newAppend().createWriter();
      var random = new SplittableRandom(6);
      var failure = new AtomicReference<Throwable>();
      var statuses = Arrays.stream(STATUSES).map(BinaryString::fromString).toArray();
      for (long i = 0; i < rows; i++) {
        long id = i < keys ? i : random.nextLong(keys);
        var row = GenericRow.of(id, random.nextLong(1_000_000), random.nextInt(20), statuses[random.nextInt(6)]);
        var written = writer instanceof AppendWriter log ? log.append(row) : ((UpsertWriter) writer).upsert(row);
        written.whenComplete((result, cause) -> failure.compareAndSet(null, cause));
      }
      writer.flush();
      if (failure.get() != null) throw new IllegalStateException(failure.get());
    }
  }

  static void read(Configuration settings, TablePath path, long start, long runs) throws Exception {
    double best = Double.MAX_VALUE;
    long rows = 0, sum = 0;
    for (int run = 0; run < runs; run++) {
      long began = System.nanoTime();
      Connection connection = ConnectionFactory.createConnection(settings);
      Table table = connection.getTable(path);
      boolean keyed = table.getTableInfo().hasPrimaryKey();
      var buckets = IntStream.range(0, table.getTableInfo().getNumBuckets()).boxed().toList();
      var stops = connection.getAdmin().listOffsets(path, buckets, new OffsetSpec.LatestSpec()).all().get();
      var starts = connection.getAdmin().listOffsets(path, buckets, new OffsetSpec.TimestampSpec(start)).all().get();
      LogScanner scanner = table.newScan().createLogScanner();
      starts.forEach(scanner::subscribe);
      long left = buckets.stream().mapToLong(bucket -> stops.get(bucket) - starts.get(bucket)).sum();
      Map<Long, Order> latest = new HashMap<>();
      rows = sum = 0;
      while (left > 0) {
        for (ScanRecord change : scanner.poll(Duration.ofSeconds(1))) {
          left--;
          InternalRow row = change.getRow();
          if (!keyed) {
            rows++;
            sum += row.getLong(1);
            continue;
          }
          switch (change.getChangeType()) {
            case UPDATE_BEFORE -> {}
            case DELETE -> latest.remove(row.getLong(0));
            default -> latest.put(
                row.getLong(0), new Order(row.getLong(0), row.getLong(1), row.getInt(2), row.getString(3).toString()));
          }
        }
      }
      for (Order order : latest.values()) sum += order.amount();
      rows += latest.size();
      best = Math.min(best, (System.nanoTime() - began) / 1e9);
      scanner.close();
    }
    System.out.printf(Locale.ROOT, "{\"seconds\": %f, \"rows\": %d, \"sum\": %d}%n", best, rows, sum);
  }
}
