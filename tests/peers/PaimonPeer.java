import com.sun.net.httpserver.HttpServer;
import java.math.BigDecimal;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.rest.RESTCatalog;
import org.apache.paimon.rest.RESTCatalogServer;
import org.apache.paimon.rest.auth.BearTokenAuthProvider;
import org.apache.paimon.rest.responses.ConfigResponse;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.InternalRowUtils;
import org.apache.paimon.utils.JsonSerdeUtil;

/**
 * Paimon's test REST catalog, and its Java client behind a loopback port that takes one JSON command a request.
 * Values travel in Paimon's internal form, so that none of its text parsers stands between a test and a row.
 */
public class PaimonPeer {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** Arguments: the data folder, the warehouse's name, the token, and a file to put the two ports in. */
  public static void main(String[] args) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    ConfigResponse config = new ConfigResponse(Map.of("prefix", "paimon"), Map.of());
    RESTCatalogServer server = new RESTCatalogServer(args[0], new BearTokenAuthProvider(args[2]), config, args[1]);
    java.util.logging.Logger.getLogger("").setLevel(java.util.logging.Level.WARNING);
    server.start();
    int port = URI.create(server.getUrl()).getPort();
    Options options = Options.fromMap(Map.of(
        "uri", "http://127.0.0.1:" + port, "warehouse", args[1], "token.provider", "bear", "token", args[2]));
    RESTCatalog catalog = new RESTCatalog(CatalogContext.create(options));

    HttpServer driver = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    driver.createContext("/", exchange -> {
      Map<String, Object> reply = new LinkedHashMap<>();
      try {
        reply.put("result", run(catalog, JSON.readTree(exchange.getRequestBody())));
      } catch (Throwable failure) {
        java.io.StringWriter trace = new java.io.StringWriter();
        failure.printStackTrace(new java.io.PrintWriter(trace));
        reply.put("error", trace.toString());
      }
      byte[] bytes = JSON.writeValueAsBytes(reply);
      exchange.sendResponseHeaders(200, bytes.length);
      exchange.getResponseBody().write(bytes);
      exchange.close();
    });
    driver.start();
    Path draft = Files.writeString(Path.of(args[3] + ".new"), port + " " + driver.getAddress().getPort());
    Files.move(draft, Path.of(args[3]));
  }

  private static Object run(RESTCatalog catalog, JsonNode command) throws Exception {
    Identifier name = Identifier.fromString(command.get("table").asText());
    switch (command.get("do").asText()) {
      case "create":
        catalog.createDatabase(name.getDatabaseName(), true);
        catalog.createTable(name, JsonSerdeUtil.fromJson(command.get("schema").toString(), Schema.class), false);
        return null;
      case "write":
        write(catalog.getTable(name), command);
        return null;
      case "read":
        return read(catalog.getTable(name));
      default:
        return catalog.listPartitions(name).stream().map(partition -> partition.spec()).toList();
    }
  }

  private static void write(Table table, JsonNode command) throws Exception {
    var builder = table.newBatchWriteBuilder();
    if (command.get("overwrite").asBoolean()) builder = builder.withOverwrite();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (JsonNode row : command.get("rows")) write.write((InternalRow) decode(row, table.rowType()));
      commit.commit(write.prepareCommit());
    }
  }

  private static List<Object> read(Table table) throws Exception {
    List<Object> rows = new ArrayList<>();
    var builder = table.newReadBuilder();
    try (var reader = builder.newRead().createReader(builder.newScan().plan())) {
      reader.forEachRemaining(row -> rows.add(encode(row, table.rowType())));
    }
    return rows;
  }

  private static Object decode(JsonNode node, DataType type) {
    if (node.isNull()) return null;
    if (type instanceof DecimalType decimal) {
      return Decimal.fromBigDecimal(new BigDecimal(node.asText()), decimal.getPrecision(), decimal.getScale());
    }
    if (type instanceof MapType map) {
      Map<Object, Object> entries = new LinkedHashMap<>();
      for (JsonNode pair : node) {
        entries.put(decode(pair.get(0), map.getKeyType()), decode(pair.get(1), map.getValueType()));
      }
      return new GenericMap(entries);
    }
    if (type instanceof ArrayType || type instanceof RowType) {
      Object[] items = new Object[node.size()];
      for (int i = 0; i < items.length; i++) {
        items[i] = decode(
            node.get(i), type instanceof RowType row ? row.getTypeAt(i) : ((ArrayType) type).getElementType());
      }
      return type instanceof RowType ? GenericRow.of(items) : new GenericArray(items);
    }
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> node.asBoolean();
      case TINYINT -> (byte) node.asInt();
      case SMALLINT -> (short) node.asInt();
      case BIGINT -> node.asLong();
      case FLOAT -> (float) node.asDouble();
      case DOUBLE -> node.asDouble();
      case CHAR, VARCHAR -> BinaryString.fromString(node.asText());
      case BINARY, VARBINARY -> HexFormat.of().parseHex(node.asText());
      case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
          Timestamp.fromEpochMillis(node.get(0).asLong(), node.get(1).asInt());
      default -> node.asInt();
    };
  }

  private static Object encode(Object value, DataType type) {
    if (value == null) return null;
    if (value instanceof BinaryString || value instanceof Decimal) return value.toString();
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof Timestamp time) return List.of(time.getMillisecond(), time.getNanoOfMillisecond());
    List<Object> items = new ArrayList<>();
    if (type instanceof RowType row) {
      for (int i = 0; i < row.getFieldCount(); i++) items.add(item((InternalRow) value, i, row.getTypeAt(i)));
    } else if (type instanceof ArrayType list) {
      InternalArray array = (InternalArray) value;
      for (int i = 0; i < array.size(); i++) items.add(item(array, i, list.getElementType()));
    } else if (type instanceof MapType map) {
      InternalMap entries = (InternalMap) value;
      for (int i = 0; i < entries.size(); i++) {
        items.add(new Object[] {
          item(entries.keyArray(), i, map.getKeyType()), item(entries.valueArray(), i, map.getValueType())
        });
      }
    } else {
      return value;
    }
    return items;
  }

  private static Object item(DataGetters holder, int index, DataType type) {
    return encode(InternalRowUtils.get(holder, index, type), type);
  }
}
