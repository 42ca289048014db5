import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.fluss.client.*;
import org.apache.fluss.client.admin.*;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.*;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.*;
import org.apache.fluss.row.*;
import org.apache.fluss.rpc.messages.CommitLakeTableSnapshotRequest;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.fluss.types.*;

/** Fluss's own client behind a pipe: one JSON request a line in, one JSON reply a line out. */
public class FlussWriter {
  static final ObjectMapper JSON = new ObjectMapper();
  static Connection connection;
  static Admin admin;
  static final Configuration settings = new Configuration();

  /** The old connection is left open, since closing waits for writes that may never end. */
  static Object connect() {
    connection = ConnectionFactory.createConnection(settings);
    admin = connection.getAdmin();
    return null;
  }

  public static void main(String[] arguments) throws Exception {
    settings.setString("bootstrap.servers", arguments[0]);
    // The server fails key batches that are much larger.
    settings.setString("client.writer.batch-size", "256kb");
    settings.setString("client.writer.dynamic-batch-size.enabled", "false");
    connect();
    var workers = Executors.newCachedThreadPool();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> reply = new HashMap<>();
      try {
        // The client would retry a write for ever.
        JsonNode request = JSON.readTree(line);
        reply.put("result", workers.submit(() -> answer(request)).get(3, TimeUnit.MINUTES));
      } catch (Exception failure) {
        failure.printStackTrace();
        reply.put("error", failure.toString());
        connect();
      }
      System.out.println(JSON.writeValueAsString(reply));
    }
    System.exit(0);
  }

  static Object answer(JsonNode request) throws Exception {
    String[] name = request.get("table").asText().split("\\.");
    TablePath path = TablePath.of(name[0], name[1]);
    return switch (request.get("call").asText()) {
      case "create" -> create(path, request);
      case "describe" -> JSON.readTree(admin.getTableInfo(path).get().toTableDescriptor().toJsonBytes());
      case "drop" -> admin.dropTable(path, false).get();
      case "add_column" -> {
        var type = DataTypeParser.parse(request.get("type").asText());
        var last = TableChange.ColumnPosition.last();
        var change = TableChange.addColumn(request.get("name").asText(), type, null, last);
        yield admin.alterTable(path, List.of(change), false).get();
      }
      case "add_partition" -> admin.createPartition(path, partition(request), true).get();
      case "drop_partition" -> {
        admin.dropPartition(path, partition(request), false).get();
        // A client that knew the old partition never gets a write through to one made under its name.
        yield connect();
      }
      case "write" -> write(path, request.get("changes"), request.get("singly").asBoolean());
      case "offsets" -> offsets(path, request);
      case "snapshots" -> snapshots(path, request);
      case "commit_to_lake" -> commitToLake(path);
      default -> throw new IllegalArgumentException(request.toString());
    };
  }

  static List<String> strings(JsonNode array) {
    List<String> result = new ArrayList<>();
    array.forEach(item -> result.add(item.asText()));
    return result;
  }

  static Map<String, String> stringMap(JsonNode object) {
    Map<String, String> result = new LinkedHashMap<>();
    object.fields().forEachRemaining(field -> result.put(field.getKey(), field.getValue().asText()));
    return result;
  }

  static PartitionSpec partition(JsonNode request) {
    return new PartitionSpec(stringMap(request.get("partition")));
  }

  static Object create(TablePath path, JsonNode request) throws Exception {
    Schema.Builder schema = Schema.newBuilder();
    stringMap(request.get("columns")).forEach((name, type) -> schema.column(name, DataTypeParser.parse(type)));
    if (!request.get("key").isEmpty()) schema.primaryKey(strings(request.get("key")));
    TableDescriptor table =
        TableDescriptor.builder()
            .schema(schema.build())
            .partitionedBy(strings(request.get("partition_by")))
            .distributedBy(request.get("buckets").asInt(), strings(request.get("bucket_key")))
            .properties(stringMap(request.get("properties")))
            .build();
    admin.createDatabase(path.getDatabaseName(), DatabaseDescriptor.EMPTY, true).get();
    return admin.createTable(path, table, false).get();
  }

  /** Each change is a pair: whether it deletes, and the row. */
  static Object write(TablePath path, JsonNode changes, boolean singly) throws Exception {
    try (Table table = connection.getTable(path)) {
      TableInfo info = table.getTableInfo();
      TableWriter writer =
          info.hasPrimaryKey() ? table.newUpsert().createWriter() : table.newAppend().createWriter();
      List<CompletableFuture<?>> writes = new ArrayList<>();
      for (JsonNode change : changes) {
        InternalRow row = (InternalRow) value(info.getRowType(), change.get(1));
        if (writer instanceof AppendWriter log) writes.add(log.append(row));
        else if (change.get(0).asBoolean()) writes.add(((UpsertWriter) writer).delete(row));
        else writes.add(((UpsertWriter) writer).upsert(row));
        if (singly) writer.flush();
      }
      writer.flush();
      // flush() keeps quiet about a write that failed.
      for (var write : writes) write.get();
    }
    return null;
  }

  static Object value(DataType type, JsonNode node) {
    if (node == null || node.isNull()) return null;
    switch (type.getTypeRoot()) {
      case BOOLEAN: return node.asBoolean();
      case TINYINT: return (byte) node.asInt();
      case SMALLINT: return (short) node.asInt();
      case INTEGER: return node.asInt();
      case BIGINT: return node.asLong();
      case FLOAT: return (float) node.asDouble();
      case DOUBLE: return node.asDouble();
      case CHAR, STRING: return BinaryString.fromString(node.asText());
      case BINARY, BYTES: return HexFormat.of().parseHex(node.asText());
      case DATE: return (int) LocalDate.parse(node.asText()).toEpochDay();
      case TIME_WITHOUT_TIME_ZONE: return (int) (LocalTime.parse(node.asText()).toNanoOfDay() / 1_000_000);
      case TIMESTAMP_WITHOUT_TIME_ZONE:
        return TimestampNtz.fromLocalDateTime(LocalDateTime.parse(node.asText()));
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
        return TimestampLtz.fromInstant(OffsetDateTime.parse(node.asText()).toInstant());
      case DECIMAL:
        var decimal = (DecimalType) type;
        return Decimal.fromBigDecimal(new BigDecimal(node.asText()), decimal.getPrecision(), decimal.getScale());
      case ARRAY:
        Object[] items = new Object[node.size()];
        Arrays.setAll(items, i -> value(((ArrayType) type).getElementType(), node.get(i)));
        return new GenericArray(items);
      case MAP:
        var map = (MapType) type;
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (JsonNode pair : node) {
          entries.put(value(map.getKeyType(), pair.get(0)), value(map.getValueType(), pair.get(1)));
        }
        return new GenericMap(entries);
      default:
        List<DataField> fields = ((RowType) type).getFields();
        Object[] values = new Object[fields.size()];
        Arrays.setAll(values, i -> value(fields.get(i).getType(), node.get(fields.get(i).getName())));
        return GenericRow.of(values);
    }
  }

  static List<Integer> buckets(TablePath path) throws Exception {
    return java.util.stream.IntStream.range(0, admin.getTableInfo(path).get().getNumBuckets()).boxed().toList();
  }

  static Collection<Long> offsets(TablePath path, JsonNode request) throws Exception {
    JsonNode at = request.get("at");
    OffsetSpec spec =
        at.isNumber()
            ? new OffsetSpec.TimestampSpec(at.asLong())
            : at.asText().equals("earliest") ? new OffsetSpec.EarliestSpec() : new OffsetSpec.LatestSpec();
    return new TreeMap<>(admin.listOffsets(path, buckets(path), spec).all().get()).values();
  }

  static List<Long> snapshots(TablePath path, JsonNode request) throws Exception {
    JsonNode partition = request.get("partition");
    var latest =
        (partition.isNull() ? admin.getLatestKvSnapshots(path) : admin.getLatestKvSnapshots(path, partition.asText()))
            .get();
    return buckets(path).stream().map(bucket -> latest.getLogOffset(bucket).orElse(0)).toList();
  }

  /** Says what the tiering service would once it had copied the whole table, so that the log may expire. */
  static Object commitToLake(TablePath path) throws Exception {
    TableInfo info = admin.getTableInfo(path).get();
    var request = new CommitLakeTableSnapshotRequest();
    var snapshot = request.addTablesReq().setTableId(info.getTableId()).setSnapshotId(1);
    List<PartitionInfo> partitions =
        info.isPartitioned() ? admin.listPartitionInfos(path).get() : Collections.singletonList(null);
    for (PartitionInfo partition : partitions) {
      var latest = new OffsetSpec.LatestSpec();
      var ends =
          partition == null
              ? admin.listOffsets(path, buckets(path), latest)
              : admin.listOffsets(path, partition.getPartitionName(), buckets(path), latest);
      for (var end : ends.all().get().entrySet()) {
        var bucket = snapshot.addBucketsReq().setBucketId(end.getKey()).setLogEndOffset(end.getValue());
        if (partition != null) bucket.setPartitionId(partition.getPartitionId());
      }
    }
    var coordinator = ((FlussConnection) connection).getMetadataUpdater().newCoordinatorServerClient();
    var reply = coordinator.commitLakeTableSnapshot(request).get().getTableRespAt(0);
    if (reply.hasErrorCode()) throw new IllegalStateException(reply.getErrorMessage());
    return null;
  }
}
